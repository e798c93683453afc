name: liftgate
config-version: 2
profile: liftgate

flags:
  send_anonymous_usage_stats: false
  require_generic_test_arguments_property: true

# Liftgate passes these on each run. The values here only let the project be parsed and linted by itself.
vars:
  stale_days: null # the days to build, as ranges of {ids, first, first_filed, last}; see macros/stale_days.sql
  first_stale_utc_day: null # the same for the models about whole logs
  terms: [{ position: 0, source: turns, value: "1", once: 0, analyses: null }] # what each row adds to each measure
  doubt_terms: [] # the same for doubtful rows, which are in no turn's sums
  value_terms: [] # the values of each quantile metric
  selection_terms: [] # the rows that each `among` asks for
  populations: [] # each scope that has one, with its condition
  readable_columns: [] # the same scopes, with a bit for each column of that condition that has a value
  triggers: []
  turn_columns: [] # the optional columns of fct_turns that a design reads
  fact_count: 0 # the columns to take from the attributes log
  has_units: false
  has_assignments: false
  has_owned_calls: false # whether any call names its user or its session
  has_scores: false
  has_production_contracts: false
  copies: {} # by log, which copy of a row wins
  has_session_gaps: false
  measure_count: 1 # the columns of fct_measures
  ratio_positions: [0] # the measures that a ratio metric reads
  deciding_positions: [0] # those that a deciding ratio reads
  judged_positions: [] # those that a corrected judge reads
  covariate_count: 0 # the most CUPED columns in one design

models:
  liftgate:
    +materialized: incremental
    +incremental_strategy: append
    +on_schema_change: ignore
    +pre_hook: "{{ delete_stale_days() }}"

    # A model's partitions are what is deleted and built again. Its tag says in which pass a large run builds it.
    staging:
      +group: staging
      +materialized: view
      +tags: logs
      stg_delivered_rows: { +tags: golden_sets }
      base_repeated_model_calls: &by_utc_day { +materialized: incremental, +partition_by: [utc_day], +tags: logs }
      base_repeated_tool_calls: *by_utc_day
      base_repeated_outcomes: *by_utc_day
      base_placed_calls: *by_utc_day
      base_assignments: { +materialized: table }

    live:
      +group: live
      fct_assignments: *by_utc_day
      fct_log_volumes: *by_utc_day
      fct_later_turns: { +partition_by: [scope_id, first_open_day], +tags: scopes }
      fct_enrolments: &by_scope_day { +partition_by: [scope_id, day], +tags: scopes }
      fct_sessions: *by_scope_day
      fct_turns: *by_scope_day
      fct_outcomes: &by_filed_day { +partition_by: [scope_id, filed_day], +tags: scopes }
      fct_turn_fates: *by_filed_day
      fct_session_models: *by_scope_day
      fct_turn_checks: &of_contracts { +partition_by: [scope_id, day], +tags: [scopes, contracts] }
      dim_members: { +materialized: view, +tags: analyses }
      dim_segments: &by_analysis { +partition_by: [analysis_id], +tags: analyses }
      fct_user_totals: *by_analysis
      fct_measures: &by_analysis_day { +partition_by: [analysis_id, day], +tags: analyses }
      fct_selections: *by_analysis_day
      fct_values: *by_analysis_day
      fct_value_bins: *by_analysis_day
      fct_quantiles: *by_analysis_day

    marts:
      +group: marts
      +on_schema_change: "{{ 'fail' if target.type == 'duckdb' else 'ignore' }}"
      # The types are DuckDB's. A test holds Spark's rows to DuckDB's.
      +contract: { enforced: "{{ (target.type == 'duckdb') | as_bool }}" }
      logged_experiments: *by_utc_day
      turn_traces: *by_utc_day
      crossover_counts: *by_scope_day
      turn_days: *by_scope_day
      turn_check_counts: *of_contracts
      production_check_counts: { +partition_by: [utc_day], +tags: [logs, contracts] }
      fate_counts: *by_filed_day
      doubt_moments: *by_analysis_day
      dominant_units: *by_analysis_day
      enrolment_counts: *by_analysis_day
      model_days: *by_analysis_day
      model_shares: *by_analysis_day
      metric_caps: *by_analysis_day
      metric_moments: *by_analysis_day
      day_moments: *by_analysis_day
      judged_moments: *by_analysis_day
      quantile_summaries: *by_analysis_day
      segment_counts: *by_analysis
      arm_overlaps: *by_analysis
      history_arms: *by_analysis
      unit_groups: *by_analysis
      # Spark keeps a view for one session only, and a run may publish without building.
      user_totals: { +materialized: "{{ 'table' if target.type == 'spark' else 'view' }}", +tags: analyses }
      sessions: &for_analysts { +materialized: view, +tags: analyses }
      turns: *for_analysts
      trials: { +materialized: view, +tags: golden_sets }
      golden_sets:
        +materialized: table
        +tags: golden_sets
        gradable_trials: { +materialized: view }
      log_days: { +materialized: table }
      score_counts: { +materialized: table }
      unread_counts: { +materialized: table }
      backtest_pairs: &for_backtests { +materialized: view, +tags: backtests }
      backtest_values: *for_backtests

    golden_sets:
      +group: golden_sets
      +materialized: table
      +tags: golden_sets
