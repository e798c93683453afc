kind: canary
variants:
  control: billing_v1
  treatment: billing_v2
salt: billing_canary
start: '2026-03-10T09:00:00+00:00'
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
