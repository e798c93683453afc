name: liftgate
config-version: 2
profile: liftgate

flags:
  send_anonymous_usage_stats: false
  require_generic_test_arguments_property: true

# Liftgate passes these on each run. They are numbers only: users' text reaches SQL through the plan tables.
vars:
  last_file_id: 0 # files up to this one are already in the models; 0 builds everything
  changed_from_slot: 0 # the earliest quarter of an hour in any file added or removed since
  event_slots: 1 # the most event sums in one design
  covariate_slots: 0 # the most CUPED columns in one design
  capped_metrics: 0 # in all designs
  analysis_batches: [] # the first and last analysis_id of each

models:
  liftgate:
    +materialized: refreshed
    staging:
      +group: staging
    intermediate:
      +group: intermediate
      # Spark deletes stale rows by rewriting the partitions that hold any. DuckDB needs none.
      int_sessions: &by_day { +meta: { partitions: [scope_id, day] } }
      int_session_events: *by_day
      int_session_models: *by_day
      int_latencies: *by_day
      int_enrolments: &by_scope { +meta: { partitions: [scope_id] } }
      int_outcome_joins: *by_scope
      int_user_history: &by_analysis { +meta: { partitions: [analysis_id], batched: true } }
    marts:
      +group: marts
      user_spans: *by_analysis
      day_moments: { +meta: { batched: true } }
    suites:
      +group: suites
      +materialized: table
