-- Only failing cases are checked again, so those trials would flatter the rates.
{{ trial_sums('recheck is null') }}
