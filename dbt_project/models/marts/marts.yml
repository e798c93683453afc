version: 2

# The only models that Python reads. Each keeps to its contract.
models:
  - name: metric_moments
    description: >
      One row per analysis, look, ratio metric, arm and segment. Estimates, intervals and CUPED need no more than
      this. Only the newest look has segments.
    columns:
      - &analysis_id { name: analysis_id, data_type: int, description: The analysis. }
      - &look { name: day, data_type: int, description: "The look: the last day whose sessions count." }
      - &metric_index { name: metric_index, data_type: int, description: The metric's position in the design. }
      - &arm_index { name: arm_index, data_type: int, description: The arm's position in the design. 0 is the control. }
      - &segment_id { name: segment_id, data_type: int, description: The segment. 0 is all users. }
      - &users { name: users, data_type: bigint, description: The number of users. }
      - &numerator { name: numerator, data_type: double, description: The total of the numerator. }
      - &denominator { name: denominator, data_type: double, description: The total of the denominator. }
      - &means { name: means, data_type: "double[]", description: The mean of each variable in macros/moments.sql. }
      - &centred_products { name: centred_products, data_type: "double[]", description: "The lower triangle, row by row, of the summed products of deviations." }
      - { name: lowest_ratio, data_type: double, description: The lowest ratio that one user has. }
      - { name: highest_ratio, data_type: double, description: The highest. }
      - { name: dominant_numerator, data_type: double, description: "The size from which a user's numerator is dominant, if any is." }
      - { name: dominant_denominator, data_type: double, description: The same for the denominator. }
    data_tests:
      - one_row_per:
          name: moments_are_unique
          arguments: { columns: [analysis_id, day, metric_index, arm_index, segment_id] }

  - name: quantile_summaries
    description: One row per analysis, look, quantile metric, arm and segment.
    columns:
      - *analysis_id
      - *look
      - *metric_index
      - *arm_index
      - *segment_id
      - *users
      - { name: evenness, data_type: double, description: "Kish's count of the users, as a share of them all." }
      - { name: value, data_type: double, description: The exact quantile. }
      - { name: low, data_type: double, description: The quantile 1.96 standard errors of rank below. Null when values are too few. }
      - { name: high, data_type: double, description: The same above. }
      - { name: step, data_type: double, description: The distance to the nearest other value. }
    data_tests:
      - always:
          name: bounds_enclose_the_quantile
          arguments: { condition: "value between coalesce(low, value) and coalesce(high, value)" }

  - name: judged_moments
    description: One row per analysis, look, metric whose judge is corrected, arm and segment.
    columns:
      - *analysis_id
      - *look
      - *metric_index
      - *arm_index
      - *segment_id
      - *users
      - { name: means, data_type: "double[]", description: The mean of each of the five sums in stats/ppi.py. }
      - *centred_products
      - { name: agreed, data_type: bigint, description: The labelled turns whose two scores are under 0.5 apart. }
      - { name: labels, data_type: bigint, description: "All trusted scores, also of turns that the judge has not scored." }
      - { name: label_range, data_type: double, description: From the lowest mean trusted score of a user to the highest. }

  - name: day_moments
    description: >
      One row per analysis, day of the sessions, ratio metric, arm and age. The rows of one day share no user, and nor
      do those of one age below 28.
    columns:
      - *analysis_id
      - &day { name: day, data_type: int, description: "The day, counted from 0 at `start`." }
      - *metric_index
      - *arm_index
      - { name: age, data_type: int, description: Days since the users' first exposure. 28 stands for any more. }
      - *users
      - *numerator
      - *denominator
      - *centred_products

  - name: metric_caps
    description: One row per analysis, look and capped metric.
    columns:
      - *analysis_id
      - *look
      - *metric_index
      - { name: numerator_cap, data_type: double, description: The most that one user's numerator may weigh. }
      - { name: denominator_cap, data_type: double, description: The same for the denominator. }
      - { name: capped_users, data_type: bigint, description: The users who are beyond either. }

  - name: user_totals
    description: >
      One row per analysis and user with a session that counts at the newest look. It is published as user_sums.
    columns:
      - *analysis_id
      - &user_id { name: user_id, data_type: varchar, description: As logged. }
      - *arm_index
      - { name: first_exposure_at, data_type: timestamp, description: The time of the first exposure in UTC. }
      - { name: attributes, data_type: "varchar[]", description: The columns of the first exposure that a design reads. }
      - { name: covariates, data_type: "double[]", description: The CUPED columns among those as numbers. }
      - { name: measures, data_type: "double[]", description: The user's total of each measure. }
      - { name: past_measures, data_type: "double[]", description: The same over the days that CUPED reads. }

  - name: enrolment_counts
    description: Users per analysis, day of first exposure, arm, and agreement with the salt.
    columns:
      - *analysis_id
      - *day
      - { name: arm_index, data_type: int, description: The arm's position in the design. Null for an arm that it lacks. }
      - { name: defies_salt, data_type: boolean, description: Whether the salt gives another arm. }
      - { name: unplanned_arm, data_type: varchar, description: The first name of an arm that the design lacks. }
      - { name: last_unplanned_arm, data_type: varchar, description: The last such name. }
      - { name: left_out_by, data_type: varchar, description: "`unit` if their exposures name none, or `population`. Such users are in no arm." }
      - { name: readable_columns, data_type: bigint, description: A bit for each column of the population that any of them has a value in. }
      - *users
    data_tests:
      - always:
          name: enrolment_follows_the_start
          arguments: { condition: "day >= 0" }

  - name: crossover_counts
    description: Users per scope and day on which they were first served another arm than their own.
    columns:
      - &scope_id { name: scope_id, data_type: int, description: The scope. }
      - *day
      - *users

  - name: segment_counts
    description: Users per analysis, segment, day of first exposure and arm.
    columns:
      - *analysis_id
      - *segment_id
      - { name: dimension_index, data_type: int, description: The dimension's position in the design. }
      - { name: label, data_type: varchar, description: Its value. }
      - *day
      - *arm_index
      - *users

  - name: arm_overlaps
    description: >
      Users per analysis, arm, arm of another recent experiment, and first day on which they were in both.
    columns:
      - *analysis_id
      - *arm_index
      - { name: other_experiment, data_type: varchar, description: As logged. }
      - { name: other_arm, data_type: varchar, description: The users' first arm there. }
      - *day
      - *users

  - name: history_arms
    description: >
      Users per analysis, day of their first exposure, arm, and arm that they were served during the CUPED history.
    columns:
      - *analysis_id
      - *day
      - *arm_index
      - { name: earlier_experiment, data_type: varchar, description: As logged. It needs no design. }
      - { name: earlier_arm, data_type: varchar, description: A user who was served several counts in each. }
      - *users

  - name: turn_days
    description: One row per scope and day of the sessions, about their turns.
    columns:
      - *scope_id
      - *day
      - { name: answered_turns, data_type: bigint, description: Turns that count and have a successful model call. }
      - { name: unanswered_turns, data_type: bigint, description: The other turns that count. }
      - { name: fastest_us, data_type: bigint, description: The shortest latency. }
      - { name: first_model_call_us, data_type: bigint, description: When a model call first joined a turn. }
      - { name: first_tool_call_us, data_type: bigint, description: When a tool call first did. }

  - name: fate_counts
    description: The usable rows of each test's period, by day, log, arm and what became of them.
    columns:
      - *scope_id
      - { name: filed_day, data_type: int, description: The day after `row_day`. }
      - &row_day { name: row_day, data_type: int, description: The day of the rows' own time. }
      - { name: look_day, data_type: int, description: "The first look that can count them. For counted rows, their session's day." }
      - &log { name: log, data_type: varchar, description: The log. }
      - { name: arm, data_type: varchar, description: "As logged, in lower case. Null where it cannot be told." }
      - { name: fate, data_type: varchar, description: "As in row_fates. `counted` includes the rows that are still open." }
      - { name: event, data_type: varchar, description: For outcomes that seem to belong to a session. }
      - { name: first_us, data_type: bigint, description: The time of the first. }
      - &row_count { name: row_count, data_type: bigint, description: The number of rows. }

  - name: score_counts
    description: The usable scores of each test that reads any, by the day of their turn's session, arm and fate.
    columns:
      - *scope_id
      - *row_day
      - { name: arm, data_type: varchar, description: "As logged, in lower case. Null where it cannot be told." }
      - { name: fate, data_type: varchar, description: As in row_fates. }
      - { name: first_us, data_type: bigint, description: The time of the first. }
      - *row_count

  - name: unit_groups
    description: >
      One row per analysis, column of the exposures and arm, over its first 20,000 units. A group is two or more units
      whose first exposures have one value in that column.
    columns:
      - *analysis_id
      - { name: column_name, data_type: varchar, description: "As logged, in lower case." }
      - *arm_index
      - *users
      - { name: groups, data_type: bigint, description: The groups with a unit in this arm. }
      - { name: group_shares, data_type: double, description: "The same, with a group split evenly between its arms." }
      - { name: concentration, data_type: double, description: "The sum over groups of their units in this arm, squared, over all their units." }

  - name: unread_counts
    description: The rows of each test's period that are unusable, or that a log's `where` leaves out.
    columns:
      - *scope_id
      - *row_day
      - *log
      - { name: problem, data_type: varchar, description: Why. }
      - { name: arm, data_type: varchar, description: "That of the user whom an unusable row's ids lead to, if any." }
      - { name: event, data_type: varchar, description: Of an unusable outcome. }
      - *users
      - *row_count

  - name: dominant_units
    description: >
      One row per analysis, look, ratio metric and user who has a twentieth of an arm's numerator or denominator, and
      twenty times as much as the others who have any.
    columns:
      - *analysis_id
      - *look
      - *metric_index
      - *arm_index
      - { name: user_id, data_type: varchar, description: As logged. }
      - { name: numerator_share, data_type: double, description: "The user's share of the arm's numerator, if dominant." }
      - { name: denominator_share, data_type: double, description: The same for the denominator. }
      - { name: numerator, data_type: double, description: The user's numerator. }
      - { name: variables, data_type: "double[]", description: The variables in macros/moments.sql. }

  - name: doubt_moments
    description: >
      One row per analysis, look, deciding ratio metric and arm, over the users whose sums the doubtful rows would
      change. The two variables are what would be added to the numerator and to the denominator.
    columns:
      - *analysis_id
      - *look
      - *metric_index
      - *arm_index
      - { name: copies_add, data_type: boolean, description: "Whether a conflicting copy is a further row, or takes the earlier one's place." }
      - *users
      - *means
      - *centred_products

  - name: model_days
    description: Model calls per analysis, day of the session, arm and model version.
    columns:
      - *analysis_id
      - *day
      - *arm_index
      - &model_version { name: model_version, data_type: varchar, description: As logged. }
      - { name: calls, data_type: bigint, description: All calls. }
      - { name: unpriced_calls, data_type: bigint, description: Calls that used tokens and have no price. }
      - { name: calls_without_input, data_type: bigint, description: Successful calls without input_tokens. }
      - { name: calls_without_output, data_type: bigint, description: Successful calls without output_tokens. }
      - { name: calls_without_cost, data_type: bigint, description: Those of either kind that log no cost. }
      - { name: sessions, data_type: bigint, description: Sessions with such a call. }
      - { name: has_default_price, data_type: boolean, description: 'Whether "*" priced any call.' }
      - { name: most_priced_input_tokens, data_type: bigint, description: "The longest input of a call whose cost comes from `prices`, or null." }

  - name: model_shares
    description: >
      One row per analysis, look, arm and model version, with the sums for a test of its share of calls that is
      clustered by user. Only for looks with `same_model` that saw several versions.
    columns:
      - *analysis_id
      - *look
      - *arm_index
      - *model_version
      - { name: calls, data_type: double, description: Calls of this version. }
      - { name: users, data_type: double, description: "Users, each weighed by this version's share of their calls." }
      - { name: calls_squared, data_type: double, description: The sum over users of those calls squared. }
      - { name: calls_by_all, data_type: double, description: The sum over users of those calls times all their calls. }

  - name: log_days
    description: One row per analysis, log and day, over the whole log.
    columns:
      - *analysis_id
      - { name: log, data_type: varchar, description: The log. }
      - { name: day, data_type: int, description: The day. Null for files without any usable time. }
      - { name: distinct_rows, data_type: bigint, description: "Usable rows, with repeats counted once." }
      - { name: delivered_rows, data_type: double, description: All rows. }
      - { name: unusable_rows, data_type: double, description: Rows that cannot be read. }

  - name: logged_experiments
    description: One row per UTC day and experiment that enrolled a user, whether or not a design names it.
    columns:
      - &utc_day { name: utc_day, data_type: int, description: "The day in UTC, counted from 1970." }
      - &experiment { name: experiment, data_type: varchar, description: "As logged, in lower case." }

  - name: turn_traces
    description: >
      Up to 300 random turns for each UTC day, experiment and arm, with the calls of the 24 hours after each.
    columns:
      - *utc_day
      - *experiment
      - { name: arm, data_type: varchar, description: "As logged, in lower case." }
      - { name: invocation_key, data_type: bigint, description: The turn. }
      - { name: user_key, data_type: bigint, description: Its user. }
      - { name: ts_us, data_type: bigint, description: Its time. }
      - { name: tools, data_type: "varchar[]", description: "The tools that it called, in order." }
      - { name: tools_ok, data_type: "boolean[]", description: Whether each succeeded. }
      - { name: model_calls, data_type: bigint, description: Its model calls. }
      - { name: input_tokens, data_type: bigint, description: Their input tokens. }
      - { name: output_tokens, data_type: bigint, description: Their output tokens. }
      - { name: is_ok, data_type: boolean, description: Whether one succeeded. }
      - { name: latency_ms, data_type: double, description: The time to the last. }

  - name: turn_check_counts
    description: One row per scope, day, due day, arm and contract.
    columns:
      - *scope_id
      - { name: day, data_type: int, description: The turns' own day. }
      - &due_day { name: due_day, data_type: int, description: The first day whose logs should have all their rows. }
      - { name: arm, data_type: varchar, description: The arm that served them. }
      - &contract_index { name: contract_index, data_type: int, description: The contract's position. }
      - &checked_turns { name: turns, data_type: bigint, description: The number of turns. }
      - &checked_turns_with_tools { name: turns_with_tools, data_type: bigint, description: Those with a tool call. }
      - &checked_turns_in_sample { name: turns_in_sample, data_type: bigint, description: Those with an output or no need of one. }
      - &checked_certain { name: certain, data_type: bigint, description: Those that break it whatever rows follow. }
      - &checked_provisional { name: provisional, data_type: bigint, description: Those that break it unless a late call arrives. }
      - &checked_without_calls { name: without_calls, data_type: bigint, description: Others that lack calls or a cost. }
      - &checked_without_output { name: without_output, data_type: bigint, description: Others that lack only a transcript. }
      - &checked_first_certain_us { name: first_certain_us, data_type: bigint, description: The time of the first certain violation. }
      - &checked_first_provisional_us { name: first_provisional_us, data_type: bigint, description: The time of the first provisional one. }
      - &checked_problem { name: problem, data_type: varchar, description: Why the outputs could not be checked. }

  - name: production_check_counts
    description: One row per UTC day, due day and contract of liftgate.yaml.
    columns:
      - *utc_day
      - *due_day
      - *contract_index
      - *checked_turns
      - *checked_turns_with_tools
      - *checked_turns_in_sample
      - *checked_certain
      - *checked_provisional
      - *checked_without_calls
      - *checked_without_output
      - *checked_first_certain_us
      - *checked_first_provisional_us
      - *checked_problem

  - name: backtest_pairs
    description: One row per ratio metric and user of the analysis that `liftgate size` or `liftgate aa` asks for.
    columns:
      - *analysis_id
      - *metric_index
      - *user_id
      - { name: numerator, data_type: double, description: The user's numerator. }
      - { name: variables, data_type: "double[]", description: The variables in macros/moments.sql. }

  - name: backtest_values
    description: One row per value of each quantile metric of the same analysis.
    columns:
      - *analysis_id
      - { name: measure_index, data_type: int, description: The measure that counts these values. }
      - *user_id
      - { name: value, data_type: double, description: The value. }
