# yaml-language-server: $$schema=../schemas/design.json
# `liftgate eval support --baseline main` compares the agent in your files with the one on main.
kind: offline
arms: [base, agent]          # base has no file in variants/, so it is the agent as the baseline's commit has it
agent: agent:answer          # the function in agent.py
cases: golden/support.jsonl  # aim for 100 cases; fewer than 35 can never clear a limit of 10 points
trials: 3                    # of each case in each arm, so that chance does not hide an unchanged agent

graders:
  correct: contains          # the answer has the case's expected_output
  actions: tool_calls        # the calls are the case's expected_tools
grader: correct

guardrails:
  pass_rate: {absolute: 0.10}
  actions.pass_rate: {absolute: 0.10}
  latency_ms: {relative: 0.20}

# A case that meets this may not break. One that fails is run again first, to rule out a flake.
# must_pass: topic = 'billing'
# contracts:
#   cap: {never: "tool = 'issue_refund' and arguments.amount > 500"}
