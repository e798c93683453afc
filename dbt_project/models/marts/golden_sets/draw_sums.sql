{{ trial_sums('draw') }}
