kind: offline
arms:
- sums_v1
- sums_v2
cases: sums.csv
primary: pass_rate
grader: judge
judge:
  model: flash-001
