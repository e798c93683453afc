version: 2

# Complete tables. Tests tagged `thorough` read every row, so only `liftgate dbt test` runs them.
models:
  - name: fct_enrolments
    description: >
      One row per scope and unit that was first exposed by `end`, as on that first exposure and with its user's facts.
      `user_id` is the unit's id, and `bucket` its bucket under the scope's salt.
    data_tests:
      - one_row_per:
          name: each_user_has_one_arm
          arguments: { columns: [scope_id, unit_key] }
          config: &thorough { tags: [thorough] }
  - name: fct_later_turns
    description: >
      One row per scope and exposure that does not name its experiment, but follows one that does in the same session,
      within a window. It takes that turn's arm and unit, and is filed under the first day that was still open.
  - name: fct_sessions
    description: >
      One row per scope and session, on the day of its first exposure. It owns what happens from `started_us` until
      `closes_us`. `is_in_period` says that it started by `end`, and `is_counted` that the population and the
      trigger also include it, and that its window touches no excluded day. A later session is here because it can take an outcome that names none.
    data_tests:
      - one_row_per:
          name: each_session_starts_once
          arguments: { columns: [scope_id, user_key, session_key] }
          config: *thorough
  - name: fct_turns
    description: >
      One row per scope and turn in the window of a session that started by `end`, on that session's day, with the sums
      of its calls. `latency_us` is null when no model call succeeded.
    data_tests:
      - always:
          name: parts_fit_their_wholes
          arguments: { condition: "ts_us < closes_us and tool_errors <= tool_calls and unpriced_calls <= model_calls" }
          config: *thorough
  - name: fct_outcomes
    description: >
      One row per scope and delivered outcome, with its `fate` and the session that it belongs or seems to belong to.
      It is filed under the day after its own. History and backtests keep only those that count.
  - name: fct_turn_fates
    description: >
      The exposures and calls of each test's period, counted by fate. A doubtful row stands alone, with its keys.
  - name: fct_session_models
    description: One row per session that counts and model version, with its calls. History has none.
  - name: fct_measures
    description: >
      One row per analysis, day and user with a session that counts, with what they added to each measure. Day -1 has
      the whole history that CUPED reads.
    data_tests:
      - one_row_per:
          name: each_user_has_one_row_a_day
          arguments: { columns: [analysis_id, day, unit_key] }
          config: *thorough
  - name: fct_user_totals
    description: One row per analysis and user, with their total of each measure at the newest look, and in history.
  - name: dim_members
    description: One row per analysis and enrolled user. `arm_index` is null in an arm that the design lacks.
  - name: dim_segments
    description: >
      One row per analysis with dimensions, user and segment. Segment 0 is all users. A dimension's values beyond the
      commonest 20 are one segment.
  - name: fct_turn_checks
    description: >
      One row per scope, turn and contract, on the turn's own day and under the arm that served it. It is built only
      when a live design or liftgate.yaml has contracts.
  - name: fct_selections
    description: One row per analysis and session that meets an `among`, with a bit for each that it meets.
  - name: fct_values
    description: One row per analysis and value that a quantile metric ranks. A bin is 1% wide.
  - name: fct_value_bins
    description: The number of those values per analysis, day, measure, arm, segment and bin.
  - name: fct_quantiles
    description: >
      One row per analysis, look, quantile metric, arm and segment, with the exact quantile. `share_se` is the standard
      error of the share of values below it, clustered by user.
  - name: fct_assignments
    description: One row per logged experiment and user, with their first arm, whether or not a design names it.
  - name: fct_log_volumes
    description: One row per log and slot, with its rows. Repeats count once, and the calls of trials not at all.
