# experiments/lookup_canary.yaml
kind: canary
variants: {control: v1, treatment: v2}
salt: lookup-canary
start: 2026-03-08T09:00:00Z
steps: [{share: 0.2, hours: 1}, {share: 0.5, hours: 1}]
min_units: 50
outcome_window: 15m
guardrails:
  handed_off: {absolute: 0.05}
metrics:
  handed_off: {numerator: {users_with: handoff}, denominator: users, better: lower}
