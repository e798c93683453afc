version: 2

# Each keeps to its contract.
models:
  - name: turn_traces
    description: >
      Up to 300 random turns for each UTC day, experiment and arm, with the calls of the 24 hours after each.
    columns:
      - &utc_day { name: utc_day, data_type: int, description: "The day in UTC, counted from 1970." }
      - &experiment { name: experiment, data_type: varchar, description: "As logged, in lower case." }
      - { name: arm, data_type: varchar, description: "As logged, in lower case." }
      - { name: invocation_key, data_type: bigint, description: The turn. }
      - { name: user_key, data_type: bigint, description: Its user. }
      - { name: ts_us, data_type: bigint, description: Its time. }
      - { name: tools, data_type: "varchar[]", description: "The tools that it called, in order." }
      - { name: tools_ok, data_type: "boolean[]", description: Whether each succeeded. }
      - { name: model_calls, data_type: bigint, description: Its model calls. }
      - { name: input_tokens, data_type: bigint, description: Their input tokens. }
      - { name: output_tokens, data_type: bigint, description: Their output tokens. }
      - { name: cached_tokens, data_type: bigint, description: Their cached input tokens. }
      - { name: is_ok, data_type: boolean, description: Whether one succeeded. }
      - { name: latency_ms, data_type: double, description: The time to the last. }

  - name: turn_check_counts
    description: One row per scope, day, due day, arm and contract.
    columns:
      - &scope_id { name: scope_id, data_type: int, description: The scope. }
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
