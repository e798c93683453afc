# liftgate.yaml
prices:
  flash-001: {input: 0.30, output: 2.50}
require_stages: [golden_set, shadow, canary, live]
traces: {transcripts: true}
