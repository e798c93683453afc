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
  sum_queries: [] # the compiled measures, as {columns, sql}; see macros/measures.sql
  past_measures: [] # those whose history CUPED reads
  value_queries: [] # the compiled values of the quantile metrics
  populations: [] # each scope that has one, with its condition
  readable_columns: [] # the same scopes, with a bit for each column of that condition that has a value
  triggers: []
  reads_turn_attributes: false # whether a measure reads a further column of a turn
  fact_count: 0 # the columns to take from the attributes log
  has_units: false
  has_phases: false
  has_assignments: false
  has_owned_calls: false # whether any call names its user or its session
  has_production_contracts: false
  never_markers: [] # the SQL that marks a tool call, for each `never` of a contract
  copies: {} # by log, which copy of a row wins
  has_session_gaps: false

models:
  liftgate:
    +materialized: incremental
    +incremental_strategy: append
    +on_schema_change: ignore
    +pre_hook: "{{ delete_stale_days() }}"

    # A model's partitions are what is deleted and built again. Its tag says in which pass a large run builds it.
    staging:
      +group: staging
      stg_exposures: &view { +materialized: view, +tags: views }
      base_model_calls: *view
      base_tool_calls: *view
      base_outcomes: *view
      stg_model_calls: *view
      stg_tool_calls: *view
      stg_scores: *view
      stg_delivered_rows: { +materialized: view, +tags: golden_sets }
      base_repeated_model_calls: &by_utc_day { +partition_by: [utc_day], +tags: logs }
      base_repeated_tool_calls: *by_utc_day
      base_repeated_outcomes: *by_utc_day
      base_placed_calls: *by_utc_day
      base_unowned_calls: *by_utc_day
      base_assignments: { +materialized: table, +tags: logs }

    live:
      +group: live
      fct_assignments: *by_utc_day
      fct_later_turns: { +partition_by: [scope_id, first_open_day], +tags: scopes }
      fct_enrolments: &by_scope_day { +partition_by: [scope_id, day], +tags: scopes }
      fct_sessions: *by_scope_day
      fct_turns: *by_scope_day
      fct_named_exposures: *view
      fct_model_calls: *view
      fct_tool_calls: *view
      fct_outcomes: { +partition_by: [scope_id, filed_day], +tags: scopes }
      fct_session_models: *by_scope_day
      fct_turn_checks: &of_contracts { +partition_by: [scope_id, day], +tags: [scopes, contracts] }
      dim_members: *view
      dim_segments: &by_analysis { +partition_by: [analysis_id], +tags: analyses }
      fct_user_totals: *by_analysis
      fct_measures: &by_analysis_day { +partition_by: [analysis_id, day], +tags: [analyses, measures] }
      fct_values: *by_analysis_day

    marts:
      +group: marts
      +on_schema_change: "{{ 'fail' if target.type == 'duckdb' else 'ignore' }}"
      # The types are DuckDB's. A test holds Spark's rows to DuckDB's.
      +contract: { enforced: "{{ (target.type == 'duckdb') | as_bool }}" }
      turn_traces: *by_utc_day
      turn_check_counts: *of_contracts
      production_check_counts: { +partition_by: [utc_day], +tags: [logs, contracts] }
      sessions: &for_analysts { +materialized: view, +tags: analysts }
      turns: *for_analysts
      trials: { +materialized: view, +tags: golden_sets }

    golden_sets:
      +group: golden_sets
      +materialized: table
      +tags: golden_sets
