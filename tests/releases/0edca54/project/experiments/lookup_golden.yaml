# experiments/lookup_golden.yaml
kind: offline
arms: [v1, v2]
cases: golden.jsonl
agent: agent:on_case
grader: contains
primary: pass_rate
guardrails:
  cost_per_trial: {relative: 0.10}
