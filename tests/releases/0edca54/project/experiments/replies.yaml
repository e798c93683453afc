kind: online
arms:
  control: 0.5
  treatment: 0.5
start: '2026-03-11'
end: '2026-03-11'
outcome_window: 1h
primary: quality
judge:
  model: flash-001
trusted_grader: rule
metrics:
  quality:
    grader: judge
    better: higher
  cost_per_session:
    numerator: cost_usd
    denominator: sessions
    better: lower
secondary:
- cost_per_session
