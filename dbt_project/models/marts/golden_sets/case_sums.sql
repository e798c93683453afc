{{ trial_sums('case_id') }}
