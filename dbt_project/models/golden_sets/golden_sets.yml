version: 2

# These are built whole on each run that has an offline design.
models:
  - name: int_trials
    description: One row per golden set and trial of one of its arms and cases, of the newest digests, repeats dropped.
  - name: int_grades
    description: One row per successful trial and grader, with its newest score from 0 to 1, or null if that is unusable.
  - name: int_trial_results
    description: One row per trial, with the score that counts and the sums of its calls.
    data_tests:
      - one_row_per: { name: each_trial_counts_once, arguments: { columns: [trial_id] } }
  - name: int_trial_tools
    description: One row per trial and tool that it called, where a contract names tools.
  - name: int_contract_checks
    description: One row per trial and contract. `is_unchecked` says that the logs lack something that it reads.
  - name: contract_counts
    description: One row per golden set, contract and arm.
  - name: case_sums
    description: One row per golden set, arm and case.
    data_tests:
      - always:
          name: passes_fit_their_trials
          arguments: { condition: "passes + errors <= scored and scored <= trials" }
  - name: draw_sums
    description: One row per golden set, arm and draw of a sequential run.
  - name: grader_pairs
    description: Trials with a trusted score, per golden set, other grader, arm, case and pair of scores.
  - name: trial_traces
    description: About 2,000 trials for each golden set and arm, in whole cases.
  - name: golden_set_paths
    description: One row per golden set, case and sequence of tools.
  - name: seen_steps
    description: Calls per golden set and tool or model. A null golden set is production, in its newest 28 days.
  - name: boundary_reach
    description: One row per golden set and declared boundary, with the extremes that its trials reach.
  - name: trial_counts
    description: Rows of the trials log per golden set and logged arm, planned or not. One without an experiment is in all.
  - name: unusable_counts
    description: One row per golden set and log, with the rows that may be about its trials, and how many are unusable.
  - name: future_counts
    description: One row per golden set, log and arm that has trials or scores which are dated after now.
