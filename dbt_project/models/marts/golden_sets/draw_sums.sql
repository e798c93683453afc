{{ trial_sums('is_first_draw') }}
