version: 2

# Views, so a run pays nothing for their rows. `liftgate sql` adds the names of experiments and arms.
models:
  - name: sessions
    description: One row per analysis and session that counts at the newest look.
    columns:
      - &analysis_id { name: analysis_id, data_type: int, description: The analysis. }
      - &arm_index { name: arm_index, data_type: int, description: The arm's position in the design. 0 is the control. }
      - &user_id { name: user_id, data_type: varchar, description: As logged. }
      - &unit_id { name: unit_id, data_type: varchar, description: "The id of the design's unit, which by default is the user." }
      - &session_id { name: session_id, data_type: varchar, description: As logged. Null if the exposures name none. }
      - &day { name: day, data_type: int, description: "The day on which the session started, counted from 0 at `start`." }
      - { name: started_at, data_type: timestamp, description: "The time of its first exposure, in UTC." }
      - { name: closed_at, data_type: timestamp, description: "The end of its outcome window, in UTC." }
      - { name: turns, data_type: bigint, description: Its turns. }
      - { name: unanswered_turns, data_type: bigint, description: Those without a successful model call. }
      - &model_calls { name: model_calls, data_type: bigint, description: Its model calls. }
      - &tool_calls { name: tool_calls, data_type: bigint, description: Its tool calls. }
      - &tool_errors { name: tool_errors, data_type: bigint, description: Those whose status is not ok. }
      - &input_tokens { name: input_tokens, data_type: bigint, description: "Input tokens, cached ones included." }
      - &output_tokens { name: output_tokens, data_type: bigint, description: Output tokens. }
      - &cost_usd { name: cost_usd, data_type: double, description: Cost in USD. Null when a call has no price. }
      - { name: events, data_type: "varchar[]", description: "The events of its outcomes, in lower case and in order of time." }
      - { name: event_values, data_type: "double[]", description: The value of each of those outcomes. }
      - &further { name: further, data_type: varchar, description: "The further columns of its first row, as a JSON object." }

  - name: turns
    description: One row per analysis and turn of a session that counts at the newest look.
    columns:
      - *analysis_id
      - *arm_index
      - *user_id
      - *unit_id
      - *session_id
      - &invocation_id { name: invocation_id, data_type: varchar, description: As logged. }
      - *day
      - { name: started_at, data_type: timestamp, description: "The time of its exposure, in UTC." }
      - { name: latency_ms, data_type: double, description: "The time to its reply, or else to its last model call. Null if no call succeeded." }
      - { <<: *model_calls, data_type: int }
      - { <<: *tool_calls, data_type: int }
      - { <<: *tool_errors, data_type: int }
      - *input_tokens
      - *output_tokens
      - *cost_usd
      - &invocation_key { name: invocation_key, data_type: bigint, description: "What its calls, scores and transcripts join by." }
      - *further

  - name: trials
    description: One row per golden set or shadow and trial of its current variants and cases, with whole texts.
    columns:
      - { name: golden_set_id, data_type: int, description: The golden set or shadow. }
      - *arm_index
      - { name: case_id, data_type: varchar, description: As logged. }
      - { name: trial, data_type: varchar, description: As logged. }
      - *invocation_id
      - { name: logged_at, data_type: timestamp, description: "Its time, in UTC." }
      - { name: status, data_type: varchar, description: "As logged, in lower case." }
      - { name: score, data_type: double, description: "The score that counts, from 0 to 1. A failed run has 0." }
      - { name: latency_ms, data_type: double, description: As logged. }
      - *model_calls
      - *tool_calls
      - *tool_errors
      - *input_tokens
      - *output_tokens
      - *cost_usd
      - { name: input, data_type: varchar, description: As logged. }
      - { name: expected_output, data_type: varchar, description: As logged. }
      - { name: output, data_type: varchar, description: As logged. }
      - { name: rationale, data_type: varchar, description: "The grader's reason, or why the run failed." }
      - *invocation_key
      - *further
