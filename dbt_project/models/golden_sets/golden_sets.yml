version: 2

# These are built whole on each run that has a golden set or a shadow.
models:
  - name: fct_trial_calls
    description: One row per tool call of a trial that counts, with its arguments and its result.
  - name: fct_trials
    description: One row per golden set and trial of one of its arms and cases, of the newest digests. Of its `copies`, one counts.
  - name: fct_grades
    description: One row per successful trial and grader, with its newest score from 0 to 1, or null if that is unusable.
  - name: fct_trial_results
    description: One row per trial, with the score that counts and the sums of its calls.
    data_tests:
      - one_row_per: { name: each_trial_counts_once, arguments: { columns: [trial_id] } }
  - name: fct_contract_checks
    description: One row per trial and contract. `is_unchecked` says that the logs lack something that it reads.
  - name: case_sums
    description: >
      One row per arm, case and sample, with a column for each sum that a metric or a check reads. The sample `trials`
      has all trials but the `rechecks`, and `draws` has the first draw of each case in a sequential run.
  - name: shown_trials
    description: Each arm's best and worst trials by each grader, whole, in the 5,000 cases whose trials differ most.
  - name: trial_conflicts
    description: One row per copy of a row that disagrees with the one that counts, with what it would add to its case's sums.
  - name: unusable_counts
    description: One row per golden set and log of calls or scores, with the rows that may be its trials' and cannot be read.
