version: 2

# A session that starts at 100 with a window of 50 owns [100, 150).
unit_tests:
  - name: a_session_counts_unless_it_starts_late_or_its_window_touches_an_outage
    model: fct_sessions
    overrides: &every_day { macros: { is_incremental: false } }
    given:
      - input: ref('stg_exposures')
        rows:
          - { user_key: 1, session_key: 1, slot: 0, ts_us: 120 }
          - { user_key: 1, session_key: 1, slot: 0, ts_us: 100 }
          - { user_key: 2, session_key: 1, slot: 0, ts_us: 101 }
          - { user_key: 3, session_key: 1, slot: 2, ts_us: 299 }
          - { user_key: 4, session_key: 1, slot: 3, ts_us: 300 }
          - { user_key: 5, session_key: 1, slot: 1, ts_us: 160 }
      - &four_days
        input: source('plan', 'slots')
        rows:
          - { scope_id: 1, day: 0, slot: 0, is_excluded: false }
          - { scope_id: 1, day: 1, slot: 1, is_excluded: true }
          - { scope_id: 1, day: 2, slot: 2, is_excluded: false }
          - { scope_id: 1, day: 3, slot: 3, is_excluded: false }
      - input: source('plan', 'scopes')
        rows: [{ scope_id: 1, ends_us: 300, horizon_us: 340, window_us: 50, has_trigger: false, since_first: false }]
      - input: source('plan', 'scope_days')
        rows:
          - { scope_id: 1, day: 0, next_outage_us: 150 }
          - { scope_id: 1, day: 1, next_outage_us: 150 }
          - { scope_id: 1, day: 2, next_outage_us: 9999 }
          - { scope_id: 1, day: 3, next_outage_us: 9999 }
      - { input: ref('fct_enrolments'), rows: [] }
      - &no_later_turns { input: ref('fct_later_turns'), rows: [] }
    expect:
      rows:
        - { user_key: 1, started_us: 100, closes_us: 150, day: 0, is_counted: true }
        - { user_key: 2, started_us: 101, closes_us: 151, day: 0, is_counted: false }
        - { user_key: 3, started_us: 299, closes_us: 340, day: 2, is_counted: true }
        - { user_key: 4, started_us: 300, closes_us: 340, day: 3, is_counted: false }

  - name: turns_and_calls_count_until_the_window_closes
    model: fct_turns
    overrides: *every_day
    given:
      - *four_days
      - *no_later_turns
      - input: ref('fct_sessions')
        rows: [{ scope_id: 1, user_key: 1, session_key: 1, day: 0, closes_us: 150, is_counted: true }]
      - input: ref('stg_exposures')
        rows:
          - { user_key: 1, session_key: 1, slot: 0, turn_key: 1, ts_us: 100 }
          - { user_key: 1, session_key: 1, slot: 0, turn_key: 2, ts_us: 120 }
          - { user_key: 1, session_key: 1, slot: 0, turn_key: 3, ts_us: 149 }
          - { user_key: 1, session_key: 1, slot: 0, turn_key: 4, ts_us: 150 }
      - input: ref('stg_model_calls')
        rows:
          - { invocation_key: 1, ts_us: 149, is_ok: true }
          - { invocation_key: 1, ts_us: 150, is_ok: true }
          - { invocation_key: 2, ts_us: 119, is_ok: true }
          - { invocation_key: 3, ts_us: 150, is_ok: true }
      - input: ref('stg_tool_calls')
        rows:
          - { invocation_key: 1, ts_us: 149, is_ok: false }
          - { invocation_key: 1, ts_us: 150, is_ok: false }
    expect:
      rows:
        - { turn_key: 1, model_calls: 1, tool_calls: 1, tool_errors: 1, latency_us: 49 }
        - { turn_key: 2, model_calls: 1, tool_calls: 0, tool_errors: 0, latency_us: 0 }
        - { turn_key: 3, model_calls: 0, tool_calls: 0, tool_errors: 0, latency_us: null }
        - { turn_key: 4, model_calls: 0, tool_calls: 0, tool_errors: 0, latency_us: null }

  - name: outcomes_count_from_the_start_until_the_window_closes
    model: fct_outcomes
    overrides: *every_day
    given:
      - &one_slot
        input: source('plan', 'row_slots')
        rows: [{ scope_id: 1, slot: 0, clock_skew_us: 0, horizon_us: 9999, is_excluded: false }]
      - &one_test { input: "source('plan', 'scopes')", rows: [{ scope_id: 1, role: test, joins_by_session: false, spans_sessions: false }] }
      - { input: ref('stg_exposures'), rows: [] }
      - input: ref('fct_sessions')
        rows:
          - { scope_id: 1, day: 0, user_key: 1, session_key: 1, logged_key: 1, started_us: 100, closes_us: 150, is_counted: true }
      - input: ref('base_outcomes')
        rows:
          - { user_key: 1, session_key: 1, slot: 0, copy: kept, ts_us: 99 }
          - { user_key: 1, session_key: 1, slot: 0, copy: kept, ts_us: 100 }
          - { user_key: 1, session_key: 1, slot: 0, copy: kept, ts_us: 149 }
          - { user_key: 1, session_key: 1, slot: 0, copy: kept, ts_us: 150 }
    expect:
      rows:
        - { ts_us: 99, fate: before_exposure }
        - { ts_us: 100, fate: counted }
        - { ts_us: 149, fate: counted }
        - { ts_us: 150, fate: after_window }

  - name: an_outcome_without_a_session_goes_to_the_latest_and_among_ties_the_highest_id
    model: fct_outcomes
    overrides: *every_day
    given:
      - *one_slot
      - *one_test
      - input: ref('fct_sessions')
        rows:
          - { scope_id: 1, day: 0, user_key: 1, session_key: 1, logged_key: 1, started_us: 100, closes_us: 150, is_counted: true }
          - { scope_id: 1, day: 0, user_key: 1, session_key: 2, logged_key: 2, started_us: 120, closes_us: 170, is_counted: true }
          - { scope_id: 1, day: 0, user_key: 1, session_key: 3, logged_key: 3, started_us: 120, closes_us: 170, is_counted: true }
      - input: ref('stg_exposures')
        rows:
          - { user_key: 1, session_key: 2, session_id: s9 }
          - { user_key: 1, session_key: 3, session_id: s10 }
      - input: ref('base_outcomes')
        rows:
          - { user_key: 1, session_key: 0, slot: 0, copy: kept, ts_us: 99 }
          - { user_key: 1, session_key: 0, slot: 0, copy: kept, ts_us: 119 }
          - { user_key: 1, session_key: 0, slot: 0, copy: kept, ts_us: 120 }
          - { user_key: 1, session_key: 0, slot: 0, copy: kept, ts_us: 170 }
    expect:
      rows:
        - { ts_us: 99, session_key: 1, fate: before_exposure }
        - { ts_us: 119, session_key: 1, fate: counted }
        - { ts_us: 120, session_key: 2, fate: counted }
        - { ts_us: 170, session_key: 2, fate: after_window }
