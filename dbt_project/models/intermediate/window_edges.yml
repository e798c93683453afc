version: 2

# A session that starts at 100 with a window of 50 owns [100, 150).
unit_tests:
  - name: a_session_counts_unless_it_starts_late_or_its_window_touches_an_outage
    model: int_stale_sessions
    given:
      - input: ref('int_stale_exposures')
        rows:
          - { scope_id: 1, user_key: 1, session_key: 1, day: 0, ts_us: 120 }
          - { scope_id: 1, user_key: 1, session_key: 1, day: 0, ts_us: 100 }
          - { scope_id: 1, user_key: 2, session_key: 1, day: 0, ts_us: 101 }
          - { scope_id: 1, user_key: 3, session_key: 1, day: 2, ts_us: 299 }
          - { scope_id: 1, user_key: 4, session_key: 1, day: 3, ts_us: 300 }
      - input: source('plan', 'scopes')
        rows: [{ scope_id: 1, ends_us: 300, horizon_us: 340, window_us: 50 }]
      - input: source('plan', 'scope_days')
        rows:
          - { scope_id: 1, day: 0, next_outage_us: 150 }
          - { scope_id: 1, day: 2, next_outage_us: 9999 }
          - { scope_id: 1, day: 3, next_outage_us: 9999 }
      - { input: ref('int_stale_users'), rows: [] }
    expect:
      rows:
        - { user_key: 1, started_us: 100, closes_us: 150, day: 0, is_stale: true }
        - { user_key: 2, started_us: 101, closes_us: 151, day: null, is_stale: true }
        - { user_key: 3, started_us: 299, closes_us: 340, day: 2, is_stale: true }
        - { user_key: 4, started_us: 300, closes_us: 340, day: 3, is_stale: false }

  - name: turns_and_model_calls_count_until_the_window_closes
    model: int_stale_turns
    given:
      - input: ref('int_stale_sessions')
        rows: &one_session
          - { scope_id: 1, user_key: 1, session_key: 1, day: 0, started_us: 100, closes_us: 150, is_stale: true }
      - input: ref('int_stale_exposures')
        rows:
          - { scope_id: 1, user_key: 1, session_key: 1, turn_key: 1, ts_us: 100 }
          - { scope_id: 1, user_key: 1, session_key: 1, turn_key: 2, ts_us: 120 }
          - { scope_id: 1, user_key: 1, session_key: 1, turn_key: 3, ts_us: 149 }
          - { scope_id: 1, user_key: 1, session_key: 1, turn_key: 4, ts_us: 150 }
      - input: ref('int_priced_calls')
        rows:
          - { invocation_key: 1, ts_us: 149, is_ok: true }
          - { invocation_key: 1, ts_us: 150, is_ok: true }
          - { invocation_key: 2, ts_us: 119, is_ok: true }
          - { invocation_key: 3, ts_us: 150, is_ok: true }
    expect:
      rows:
        - { turn_key: 1, model_calls: 1, latency_us: 49 }
        - { turn_key: 2, model_calls: 1, latency_us: 0 }
        - { turn_key: 3, model_calls: 0, latency_us: null }

  - name: tool_calls_count_until_the_window_closes
    model: int_sessions
    given:
      - input: ref('int_stale_turns')
        rows: [{ scope_id: 1, user_key: 1, session_key: 1, turn_key: 1, ts_us: 100, closes_us: 150 }]
      - input: ref('stg_tool_calls')
        rows:
          - { invocation_key: 1, ts_us: 149, is_ok: false }
          - { invocation_key: 1, ts_us: 150, is_ok: false }
      - { input: ref('int_stale_users'), rows: [] }
      - { input: "source('plan', 'scopes')", rows: [] }
    expect:
      rows: [{ turns: 1, tool_calls: 1, tool_errors: 1 }]

  - name: outcomes_count_from_the_start_until_the_window_closes
    model: int_stale_outcomes
    given:
      - { input: ref('int_stale_sessions'), rows: *one_session }
      - { input: ref('stg_exposures'), rows: [] }
      - input: ref('stg_outcomes')
        rows:
          - { user_key: 1, session_key: 1, ts_us: 99 }
          - { user_key: 1, session_key: 1, ts_us: 100 }
          - { user_key: 1, session_key: 1, ts_us: 149 }
          - { user_key: 1, session_key: 1, ts_us: 150 }
    expect:
      rows:
        - { ts_us: 100, is_stale: true }
        - { ts_us: 149, is_stale: true }
        - { ts_us: 150, is_stale: false }

  - name: an_outcome_without_a_session_goes_to_the_latest_and_among_ties_the_highest_id
    model: int_stale_outcomes
    given:
      - input: ref('int_stale_sessions')
        rows:
          - { scope_id: 1, user_key: 1, session_key: 1, started_us: 100, closes_us: 150, is_stale: true }
          - { scope_id: 1, user_key: 1, session_key: 2, started_us: 120, closes_us: 170, is_stale: true }
          - { scope_id: 1, user_key: 1, session_key: 3, started_us: 120, closes_us: 170, is_stale: true }
      - input: ref('stg_exposures')
        rows:
          - { user_key: 1, session_key: 2, session_id: s9 }
          - { user_key: 1, session_key: 3, session_id: s10 }
      - input: ref('stg_outcomes')
        rows:
          - { user_key: 1, session_key: 0, ts_us: 99 }
          - { user_key: 1, session_key: 0, ts_us: 119 }
          - { user_key: 1, session_key: 0, ts_us: 120 }
          - { user_key: 1, session_key: 0, ts_us: 170 }
    expect:
      rows:
        - { ts_us: 119, session_key: 1, is_stale: true }
        - { ts_us: 120, session_key: 2, is_stale: true }
        - { ts_us: 170, session_key: 2, is_stale: false }
