# experiments/lookup_live.yaml
kind: online
hypothesis: Looking the order up resolves more sessions without a handoff.
arms: {control: 0.5, treatment: 0.5}
variants: {control: v1, treatment: v2}
salt: lookup
start: 2026-03-09
end: 2026-03-15
outcome_window: 1h
primary: resolution_rate
min_effect: {absolute: 0.10}
guardrails:
  cost_per_session: {relative: 0.10}
metrics:
  resolution_rate: {numerator: {sessions_without: [handoff, unanswered_turn]}, denominator: sessions, better: higher}
  cost_per_session: {numerator: cost_usd, denominator: sessions, better: lower}
