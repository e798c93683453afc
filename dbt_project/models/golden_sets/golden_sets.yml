version: 2

# These are built whole on each run that has a golden set or a shadow.
models:
  - name: fct_trials
    description: One row per golden set and trial of one of its arms and cases, of the newest digests. Of its `copies`, one counts.
  - name: fct_grades
    description: One row per successful trial and grader, with its newest score from 0 to 1, or null if that is unusable.
  - name: fct_trial_results
    description: One row per trial, with the score that counts and the sums of its calls.
    data_tests:
      - one_row_per: { name: each_trial_counts_once, arguments: { columns: [trial_id] } }
  - name: fct_trial_tools
    description: One row per trial and tool that it called, where a contract names tools.
  - name: fct_contract_checks
    description: One row per trial and contract. `is_unchecked` says that the logs lack something that it reads.
