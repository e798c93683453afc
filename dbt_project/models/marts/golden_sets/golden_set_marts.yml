version: 2

# What Python reads about golden sets and shadows. Each keeps to its contract.
models:
  - name: case_sums
    description: One row per golden set, arm and case. Its texts are those of the trial nearest the mean score.
    columns:
      - &golden_set_id { name: golden_set_id, data_type: int, description: The golden set or shadow. }
      - &arm_index { name: arm_index, data_type: int, description: The arm's position in the design. 0 is the baseline. }
      - &case_id { name: case_id, data_type: varchar, description: The case. }
      - &trials { name: trials, data_type: bigint, description: The number of trials. }
      - &scored { name: scored, data_type: bigint, description: "Trials with a score, the failed ones included." }
      - &timed { name: timed, data_type: bigint, description: Trials with a latency. }
      - &labelled { name: labelled, data_type: bigint, description: Trials with both a score and a trusted score. }
      - &errors { name: errors, data_type: bigint, description: Trials that failed. }
      - &passes { name: passes, data_type: bigint, description: Trials that reach the pass mark. }
      - &out_of_range { name: out_of_range, data_type: bigint, description: Trials whose score is outside the scale. }
      - &without_calls { name: without_calls, data_type: bigint, description: Successful trials with no model call. }
      - &failed_without_calls { name: failed_without_calls, data_type: bigint, description: Failed trials with no model call. }
      - &sharing_an_id { name: sharing_an_id, data_type: bigint, description: Trials whose calls or scores are also another trial's. }
      - &completed { name: completed, data_type: bigint, description: Trials that succeeded. }
      - &graded { name: graded, data_type: bigint, description: Trials that the design's grader was asked about. }
      - &unsupported { name: unsupported, data_type: bigint, description: Trials with a tool call whose status is unsupported. }
      - &policy_violations { name: policy_violations, data_type: bigint, description: Trials with a refused or blocked tool call. }
      - &effects { name: effects, data_type: bigint, description: Trials with a tool call that writes. }
      - &escalations { name: escalations, data_type: bigint, description: Trials with a tool call that escalates. }
      - &saw_later_state { name: saw_later_state, data_type: bigint, description: Trials that may have read state from after their request. }
      - &hard_violations { name: hard_violations, data_type: bigint, description: Trials that break a hard contract. }
      - &soft_violations { name: soft_violations, data_type: bigint, description: Trials that break a soft contract. }
      - &soft_unchecked { name: soft_unchecked, data_type: bigint, description: Other trials on which a soft contract could not be checked. }
      - &score { name: score, data_type: double, description: "The sum of the scores, each from 0 to 1." }
      - &latency_ms { name: latency_ms, data_type: double, description: The summed latency. }
      - &cost_usd { name: cost_usd, data_type: double, description: The summed cost of the model calls that have one. }
      - &tokens { name: tokens, data_type: double, description: Input and output tokens. }
      - &model_calls { name: model_calls, data_type: double, description: The number of model calls. }
      - &calls_without_tokens { name: calls_without_tokens, data_type: double, description: Successful model calls that lack a token count. }
      - &calls_without_cost { name: calls_without_cost, data_type: double, description: Those of them that also lack a logged cost. }
      - &tool_calls { name: tool_calls, data_type: double, description: The number of tool calls. }
      - &tool_errors { name: tool_errors, data_type: double, description: Tool calls that failed. }
      - &labelled_score { name: labelled_score, data_type: double, description: The sum of the score on labelled trials. }
      - &labelled_passes { name: labelled_passes, data_type: double, description: "Passes by the score, on labelled trials." }
      - &score_correction { name: score_correction, data_type: double, description: The sum of the trusted score less the score. }
      - &pass_correction { name: pass_correction, data_type: double, description: "Passes by the trusted score less passes by the score, on labelled trials." }
      - &input { name: input, data_type: varchar, description: The case's input. }
      - &expected_output { name: expected_output, data_type: varchar, description: The case's expected output. }
      - &output { name: output, data_type: varchar, description: The agent's answer. }
      - &rationale { name: rationale, data_type: varchar, description: "The grader's reason, or the status of a failed trial." }
      - &unpriced_model { name: unpriced_model, data_type: varchar, description: A model that was used and has no price. It is empty for a call that names none. }
      - &variant_digest { name: variant_digest, data_type: varchar, description: The digest of the variant that ran. }
      - &queue_ms { name: queue_ms, data_type: double, description: The longest wait in a shadow's queue. }
      - &draw { name: draw, data_type: bigint, description: When a sequential run first drew the case. }
      - &draw_prior { name: draw_prior, data_type: double, description: The variance that earlier runs led a sequential run to expect. }
      - &shown_us { name: shown_us, data_type: bigint, description: The time of the trial whose texts are shown. }
      - &newest_us { name: newest_us, data_type: bigint, description: The time of the newest trial. }
    data_tests:
      - always:
          name: passes_fit_their_trials
          arguments: { condition: "passes + errors <= scored and scored <= trials" }

  - name: draw_sums
    description: One row per golden set, arm and case that a sequential run drew, with the sums of that first draw.
    columns:
      - *golden_set_id
      - *arm_index
      - *case_id
      - *draw
      - *trials
      - *scored
      - *timed
      - *labelled
      - *errors
      - *passes
      - *out_of_range
      - *without_calls
      - *failed_without_calls
      - *sharing_an_id
      - *completed
      - *graded
      - *unsupported
      - *policy_violations
      - *effects
      - *escalations
      - *saw_later_state
      - *hard_violations
      - *soft_violations
      - *soft_unchecked
      - *score
      - *latency_ms
      - *cost_usd
      - *tokens
      - *model_calls
      - *calls_without_tokens
      - *calls_without_cost
      - *tool_calls
      - *tool_errors
      - *labelled_score
      - *labelled_passes
      - *score_correction
      - *pass_correction
      - *input
      - *expected_output
      - *output
      - *rationale
      - *unpriced_model
      - *variant_digest
      - *queue_ms
      - *draw_prior
      - *shown_us
      - *newest_us

  - name: grader_sums
    description: The scores log's grades of successful trials, per golden set, arm, case and grader.
    columns:
      - *golden_set_id
      - *arm_index
      - *case_id
      - { name: grader, data_type: varchar, description: "The grader, in lower case." }
      - &is_first_draw { name: is_first_draw, data_type: boolean, description: Whether draw_sums has these trials. }
      - { name: scored, data_type: bigint, description: Trials with a usable score. }
      - *passes
      - { name: losses, data_type: bigint, description: "Under a pairwise grader, the trials in which the other arm passes." }
      - *score
      - *out_of_range

  - name: recheck_counts
    description: The further trials of a must-pass case that failed, per golden set, arm and case.
    columns:
      - *golden_set_id
      - *arm_index
      - *case_id
      - *scored
      - *passes

  - name: case_fields
    description: The further columns of the trials that designs read, per golden set, arm and case.
    columns:
      - *golden_set_id
      - *arm_index
      - *case_id
      - { name: attributes, data_type: "varchar[]", description: "Their values as text, in the order of their names." }

  - name: attempt_counts
    description: One row per golden set.
    columns:
      - *golden_set_id
      - { name: attempts, data_type: bigint, description: The versions of candidates and the fresh starts that its cases have seen. }

  - name: contract_counts
    description: One row per golden set, contract and arm.
    columns:
      - *golden_set_id
      - { name: contract_index, data_type: int, description: The contract's position in the design. }
      - *arm_index
      - *trials
      - { name: violations, data_type: bigint, description: Trials that break the contract. }
      - { name: unchecked, data_type: bigint, description: Other trials whose logs lack something that it reads. }
      - { name: example_case, data_type: varchar, description: A case that breaks it. }

  - name: priced_models
    description: The model calls whose cost comes from `prices`, per golden set, arm and model version.
    columns:
      - *golden_set_id
      - *arm_index
      - { name: model_version, data_type: varchar, description: As logged. }
      - { name: has_default_price, data_type: boolean, description: 'Whether "*" priced them.' }
      - { name: most_input_tokens, data_type: bigint, description: The longest input. }
      - { name: first_us, data_type: bigint, description: The time of the first call. }
      - { name: last_us, data_type: bigint, description: The time of the last call. }

  - name: trial_conflicts
    description: >
      One row per copy of a trial, or of one of its scores or calls, that disagrees with the copy that counts. It says
      how the trial's sums would change if this copy counted.
    columns:
      - *golden_set_id
      - *arm_index
      - *case_id
      - *is_first_draw
      - { name: trial_id, data_type: bigint, description: The trial. }
      - { name: log, data_type: varchar, description: The log that has the copy. }
      - { name: copies, data_type: bigint, description: "1, unless several calls of one time are taken together." }
      - { name: score, data_type: double, description: The change in the sum of the scores. }
      - { name: passes, data_type: double, description: The change in the trials that pass. }
      - { name: scored, data_type: double, description: The change in the trials that have a score. }
      - { name: errors, data_type: double, description: The change in the trials that failed. }
      - { name: latency_ms, data_type: double, description: The change in the summed latency. }
      - { name: timed, data_type: double, description: The change in the trials that have a latency. }
      - { name: cost_usd, data_type: double, description: The change in cost. Null when either copy has no price. }
      - { name: tokens, data_type: double, description: The change in tokens. }
      - { name: tool_errors, data_type: double, description: The change in the tool calls that failed. }
      - { name: changes_trace, data_type: boolean, description: Whether it differs in something that a contract can read. }

  - name: grader_pairs
    description: The trials that have a trusted score, per golden set, other grader, arm, case and pair of scores.
    columns:
      - *golden_set_id
      - { name: grader, data_type: varchar, description: The grader that is compared with the trusted one. }
      - *arm_index
      - *case_id
      - { name: score, data_type: double, description: "That grader's score, or null if it is unusable." }
      - { name: trusted_score, data_type: double, description: The trusted grader's score. }
      - *trials

  - name: gradable_trials
    description: One row per golden set and trial that counts.
    columns:
      - *golden_set_id
      - &trial_id { name: trial_id, data_type: bigint, description: The trial. }
      - { name: invocation_id, data_type: varchar, description: The id by which calls and scores join the trial. }
      - &arm { name: arm, data_type: varchar, description: "The arm as logged, in lower case." }
      - *case_id
      - *input
      - *expected_output
      - *output
      - &is_ok { name: is_ok, data_type: boolean, description: Whether the trial succeeded. }
      - &tools { name: tools, data_type: "varchar[]", description: "The tools that were called, in order." }
      - &tools_ok { name: tools_ok, data_type: "boolean[]", description: Whether each of those calls succeeded. }
      - { name: graders, data_type: "varchar[]", description: The graders that have given it a usable score. }

  - name: shown_trials
    description: For the 5,000 cases that differ most, each arm's best and worst trial by each grader, with whole texts.
    columns:
      - *golden_set_id
      - *trial_id
      - *arm_index
      - *case_id
      - { name: ts_us, data_type: bigint, description: When the trial ran. }
      - *is_ok
      - { name: score, data_type: double, description: "The trial's score, from 0 to 1." }
      - *input
      - *expected_output
      - *output
      - *rationale
      - *tools
      - *tools_ok
      - { name: graders, data_type: "varchar[]", description: The graders that were asked about it. }
      - { name: scores, data_type: "double[]", description: Each one's score. }
      - { name: rationales, data_type: "varchar[]", description: Each one's reason. }
      - { name: breaks_a_contract, data_type: boolean, description: Whether the trial breaks any contract. }

  - name: trial_traces
    description: About 2,000 trials for each golden set and arm, in whole cases.
    columns:
      - *golden_set_id
      - *arm_index
      - *case_id
      - *trial_id
      - *tools
      - *tools_ok
      - *is_ok
      - { name: latency_ms, data_type: double, description: The trial's latency. }
      - { name: input_tokens, data_type: bigint, description: "Input tokens, cached ones included." }
      - { name: output_tokens, data_type: bigint, description: Output tokens. }
      - { name: model_calls, data_type: bigint, description: The number of model calls. }
      - { name: output_length, data_type: bigint, description: The characters in the answer. }

  - name: golden_set_paths
    description: One row per golden set, case and sequence of tools.
    columns:
      - *golden_set_id
      - *case_id
      - *tools

  - name: step_counts
    description: Calls per golden set and tool or model. A null golden set is production, in its newest 28 days.
    columns:
      - *golden_set_id
      - { name: kind, data_type: varchar, description: Either tool or model. }
      - { name: name, data_type: varchar, description: The tool or the model. }
      - { name: is_ok, data_type: boolean, description: Whether the tool calls succeeded. It is always true for a model. }
      - { name: calls, data_type: bigint, description: The number of calls. }

  - name: boundary_ranges
    description: One row per golden set and declared boundary, with the extremes that its trials reach.
    columns:
      - *golden_set_id
      - { name: name, data_type: varchar, description: The boundary's name in the design. }
      - { name: lowest, data_type: double, description: The lowest value in any trial. }
      - { name: highest, data_type: double, description: The highest value in any trial. }

  - name: trial_counts
    description: Rows of the trials log per golden set and logged arm. A row without an experiment counts in every set.
    columns:
      - *golden_set_id
      - *arm
      - &delivered { name: delivered, data_type: bigint, description: "Rows as delivered, repeats included." }
      - { name: shed, data_type: bigint, description: Trials that a shadow shed. }
      - { name: expired, data_type: bigint, description: Trials that expired in a shadow's queue. }
      - &unusable { name: unusable, data_type: bigint, description: Rows that cannot be used. }

  - name: unusable_counts
    description: One row per golden set and log, with the rows that may be about its trials.
    columns:
      - *golden_set_id
      - &log { name: log, data_type: varchar, description: The log. }
      - *delivered
      - *unusable

  - name: future_counts
    description: One row per golden set, log and arm that has trials or scores which are dated after now.
    columns:
      - *golden_set_id
      - *log
      - *arm
      - *delivered
      - { name: future, data_type: bigint, description: Rows that are dated after now. }
      - { name: hides_a_version, data_type: boolean, description: Whether all trials of some version of the variant are dated after now. }
