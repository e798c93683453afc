version: 2

# These know no design's days or metrics, and are built once for all traffic.
models:
  - name: stg_exposures
    description: >
      One row per usable exposure as delivered. Repeats fall away where exposures are grouped into turns. Each also has
      a row for each assignment that holds at its time, of which `is_delivered` is false.
  - name: stg_model_calls
    description: >
      One row per model call, with its cost. The cost is null when tokens were used and have no price.
      `priced_input_tokens` is null unless the cost comes from `prices`.
  - name: stg_tool_calls
    description: One row per tool call.
  - name: stg_scores
    description: One row per usable score. That of a whole session has the invocation_key of the session's first turn.
  - name: stg_delivered_rows
    description: One row per model call, tool call and score as delivered. An unusable one has a `problem`.
  - name: base_model_calls
    description: >
      Every copy of each model call. `copy` is kept, repeat or conflicting_copy. A conflicting copy comes with a row
      `replaced`, which has the values that it would take the place of.
  - name: base_tool_calls
    description: The same for tool calls.
  - name: base_outcomes
    description: The same for outcomes.
  - name: base_repeated_model_calls
    description: The rows of base_model_calls that were delivered more than once. Only these are stored.
  - name: base_repeated_tool_calls
    description: The same for tool calls.
  - name: base_repeated_outcomes
    description: The same for outcomes.
  - name: base_placed_calls
    description: >
      One row per invocation id and time of a call that joins no turn or trial, but names a user or a session that had
      a turn in the twelve hours before. It has a `doubt` if its ids or its time only come close to a turn's.
  - name: base_assignments
    description: >
      One row per user, experiment that a design names, and stretch of time in one arm. The first begins with the turn
      that was under way.
