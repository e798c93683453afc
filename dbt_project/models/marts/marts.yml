version: 2

models:
  - name: metric_moments
    description: >
      One row per analysis, cutoff, ratio metric, arm and segment. `centred_products` is the lower triangle, row by
      row, of the summed products of deviations from `means`.
    data_tests:
      - one_row_per:
          name: moments_are_unique
          arguments: { columns: [analysis_id, cutoff, metric_index, arm_index, segment_id] }
  - name: quantile_summaries
    description: One row per analysis, cutoff, quantile metric, arm and segment.
    data_tests:
      - always:
          name: bounds_enclose_the_quantile
          arguments: { condition: "value_ms between coalesce(low_ms, 0) and coalesce(high_ms, value_ms)" }
  - name: day_moments
    description: >
      One row per analysis, ratio metric, arm, day of the sessions and `age`: the days since their users' first
      exposure, where 28 stands for any more. The rows of one day share no user, nor do those of one age below 28.
  - name: metric_caps
    description: One row per analysis, cutoff and capped metric.
  - name: segment_counts
    description: Users per analysis, segment, day of first exposure and arm.
  - name: user_spans
    description: >
      One row per analysis, user and span of cutoffs over which the user's running sums stay the same. All cutoffs
      are so served by one pass over the sessions. Spans past the newest cutoff hold sessions that are still open.
    data_tests:
      - always:
          name: parts_fit_their_wholes
          arguments:
            condition: "sessions between 1 and turns and answered_turns <= turns and tool_errors <= tool_calls"
  - name: enrolment_counts
    description: Users per analysis, day of first exposure, arm, day of first crossing, and agreement with the salt.
    data_tests:
      - always:
          name: crossing_follows_enrolment
          arguments: { condition: "day >= 0 and coalesce(crossed_day, day) >= day" }
  - name: arm_overlaps
    description: Users per analysis, arm, arm of another recent experiment, and first day on which they were in both.
  - name: first_joins
    description: One row per analysis, with the first instant at which a row of each log had joined an exposure.
  - name: fastest_turns
    description: One row per analysis with a quantile metric and day, with its shortest latency.
  - name: first_events
    description: One row per analysis and event, with the first day whose sessions have it.
  - name: model_days
    description: Calls per analysis, day of the session, arm and model version.
  - name: model_shares
    description: >
      One row per analysis, cutoff, arm and model version, with the sums for a user-clustered test of its share of
      calls. Only for analyses with `same_model` that saw several versions.
  - name: log_days
    description: One row per analysis, log and day, over the whole log. The day is null for files without any time.
  - name: turn_traces
    description: Up to 300 random turns for each UTC day, experiment and arm, with the calls of the 24 hours after each.
