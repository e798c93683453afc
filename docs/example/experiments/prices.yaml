kind: offline
hypothesis: The agent turns cents into dollars.
arms: [v1]
min_pass_rate: 0.7
cases: golden.csv
agent: prices_agent:answer
grader: exact
