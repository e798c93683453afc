version: 2

models:
  - name: int_priced_calls
    description: One row per model call, with its cost. The cost is null when tokens were used and have no price.
  - name: int_stale_users
    description: >
      One row per built scope and user whom a changed row concerns, with the earliest instant concerned. A session
      that had closed by then cannot have changed. A new scope has no rows here: all its users are stale.
  - name: int_stale_exposures
    description: One row per scope and exposure of a stale user, less those on excluded days.
  - name: int_stale_sessions
    description: >
      One row per scope and session of a stale user. `day` is null when the window touches an excluded day.
      `is_stale` marks those to sum again; the others still bound which session is a user's latest.
  - name: int_stale_turns
    description: One row per scope and turn in the window of a stale session, with its model calls' sums.
  - name: int_stale_outcomes
    description: >
      One row per scope and outcome that belongs to a stale user's session. `is_stale` marks those inside the window
      of a stale session.
  - name: int_sessions
    description: One row per scope and session that started by `end`, with the built-in sums.
  - name: int_session_events
    description: One row per scope, counted session and event, `unanswered_turn` included.
  - name: int_session_models
    description: One row per experiment's scope, counted session and model version.
  - name: int_latencies
    description: One row per experiment's scope and answered turn that counts. A bin is 1% wide.
  - name: int_outcome_joins
    description: One row per experiment's scope and user with an outcome that found a session, in its window or after.
  - name: int_enrolments
    description: One row per experiment's scope and user first exposed by `end`, as on that first exposure.
  - name: int_user_tests
    description: One row per logged experiment and user, whether or not a design names it.
  - name: int_log_volumes
    description: One row per log and slot, counting repeats once.
  - name: int_stale_analyses
    description: One row per analysis that this run refreshes. `first_cutoff` is null when no estimate changes.
  - name: int_stale_cutoffs
    description: One row per analysis and cutoff to estimate again.
  - name: int_members
    description: One row per stale analysis and enrolled user. `arm_index` is null in an arm that the design lacks.
    data_tests:
      - one_row_per: { name: each_user_has_one_arm, arguments: { columns: [analysis_id, user_key] } }
  - name: int_user_days
    description: The rows of user_spans, cut to the stale cutoffs.
  - name: int_user_history
    description: One row per analysis and user with a session in the CUPED days.
  - name: int_user_segments
    description: One row per stale analysis, dimension and user. Values beyond the commonest 20 are one segment.
  - name: int_segment_days
    description: The rows of int_user_days as segment 0, and those of the newest cutoff again for each segment.
  - name: int_user_pairs
    description: >
      Those rows for each ratio metric, after capping, with the variables v0, v1 (the metric), v2, v3 (its history),
      and a value and a flag for each CUPED column.
  - name: int_moment_spans
    description: The means and covariances of those variables per ratio metric, arm, segment and span of cutoffs.
  - name: int_arm_latencies
    description: One row per stale analysis, segment and answered turn that counts, with its user's arm.
  - name: int_latency_bins
    description: One row per stale cutoff, arm, segment and bin of latency.
  - name: int_quantile_values
    description: One row per stale cutoff, quantile metric, arm and segment, with the exact quantile.
  - name: int_quantile_errors
    description: The same rows with `share_se`, the user-clustered standard error of the share below the quantile.
