kind: offline
arms:
- before
- after
primary: pass_rate
grader: judge
