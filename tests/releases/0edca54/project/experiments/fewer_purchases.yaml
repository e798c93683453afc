kind: online
arms:
  control: 0.5
  treatment: 0.5
start: '2026-03-09'
end: '2026-03-09'
outcome_window: 1h
primary: revenue
metrics:
  revenue:
    numerator:
      sum: purchase
    denominator: sessions
    better: higher
