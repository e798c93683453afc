version: 2

models:
  - name: stg_exposures
    description: One row per usable exposure as delivered. Repeats fall away where exposures are grouped into turns.
  - name: stg_repeated_model_calls
    description: The first copy of each model call that was delivered more than once.
  - name: stg_repeated_tool_calls
    description: The first copy of each tool call that was delivered more than once.
  - name: stg_repeated_outcomes
    description: The first copy of each outcome that was delivered more than once.
  - name: stg_model_calls
    description: One row per model call.
  - name: stg_tool_calls
    description: One row per tool call.
  - name: stg_outcomes
    description: One row per outcome.
