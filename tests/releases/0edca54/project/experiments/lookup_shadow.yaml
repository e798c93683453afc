# experiments/lookup_shadow.yaml
kind: shadow
arms: [production, v2]
candidate_digest: 85000d4daad91daa
start: 2026-03-07
end: 2026-03-07
agent: agent:in_shadow
fields: [text]
tools:
  lookup_order: {effect: read, live: agent:status_of}
guardrails:
  completion_rate: {absolute: 0.05}
  cost_per_trial: {relative: 0.10}
