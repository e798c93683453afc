version: 2

# Complete tables. Tests tagged `thorough` read every row, so only `liftgate dbt test` runs them.
models:
  - name: fct_enrolments
    description: >
      One row per scope and unit that was first exposed by `end`, as on that first exposure and with its user's facts.
      `user_id` is the unit's id, and `bucket` its bucket under the scope's salt. In a ramp, a user is another unit in
      each `phase`, and `cluster_key` ties those together.
    data_tests:
      - one_row_per:
          name: each_user_has_one_arm
          arguments: { columns: [scope_id, unit_key] }
          config: &thorough { tags: [thorough] }
      - always:
          name: enrolment_follows_the_start
          arguments: { condition: "day >= 0" }
  - name: fct_named_exposures
    description: One row per scope and exposure that names its experiment by `end`, or that is in its history.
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
      One row per scope and turn of one of its sessions. `placement` is its fate. A turn that counts is on its session's
      day, and has the sums of its calls. `latency_us` is null when none of its own model calls succeeded.
    data_tests:
      - always:
          name: parts_fit_their_wholes
          arguments: { condition: "tool_errors <= tool_calls and unpriced_calls <= model_calls" }
          config: *thorough
  - name: fct_model_calls
    description: One row per scope and delivered model call of one of its turns, with its `fate` and its cost.
  - name: fct_tool_calls
    description: The same for tool calls.
  - name: fct_outcomes
    description: >
      One row per scope and delivered outcome, with its `fate` and the session that it belongs or seems to belong to.
      It is filed under the day after its own. History and backtests keep only those that count.
  - name: fct_session_models
    description: One row per session that counts and model version, with its calls. History has none.
  - name: fct_measures
    description: >
      One row per analysis, day and user with a session that counts, with a column for each measure. Day -1 has
      the whole history that CUPED reads.
    data_tests:
      - one_row_per:
          name: each_user_has_one_row_a_day
          arguments: { columns: [analysis_id, day, unit_key] }
          config: *thorough
  - name: fct_user_totals
    description: One row per analysis and user, with their total of each measure at the newest look, and in history.
  - name: dim_members
    description: >
      One row per analysis and enrolled unit. `arm_index` is null in an arm that the design lacks. `weight` is 1,
      except in a ramp, where it gives each arm the same mix of the phases.
  - name: dim_segments
    description: >
      One row per analysis with dimensions, user and segment. Segment 0 is all users. A dimension's values beyond the
      commonest 20 are one segment.
  - name: fct_turn_checks
    description: >
      One row per scope, turn and contract, on the turn's own day and under the arm that served it. It is built only
      when a live design or liftgate.yaml has contracts.
  - name: fct_values
    description: One row per analysis and value that a quantile metric ranks. A bin is 1% wide.
  - name: fct_assignments
    description: One row per logged experiment and user, with their first arm, whether or not a design names it.
