kind: canary
variants:
  control: search_v1
  treatment: search_v2
salt: search_canary
start: '2027-01-02T17:00:00+00:00'
steps:
- share: 0.5
  hours: 24
outcome_window: 15m
guardrails:
  handed_off:
    absolute: 0.05
metrics:
  handed_off:
    numerator:
      users_with: handoff
    denominator: users
    better: lower
