# yaml-language-server: $$schema=../schemas/design.json
# This file's name is the experiment's name: the `experiment` that its exposures log.
# Settle the design before the test starts. A change after results were seen needs an `amended` reason.
kind: online
hypothesis: The v2 triage instruction resolves more sessions without a handoff.

arms: {control: 0.5, treatment: 0.5}   # planned weights; the first arm is the control
# salt: triage-v2                      # if the service uses liftgate.assign: checks each user's arm

start: $start
end: $end                        # inclusive; whole weeks even out weekdays
timezone: UTC                          # days are days of this zone
outcome_window: 72h                    # how long a session's outcomes may take to happen

cuped: {days: 14}                      # users' earlier days narrow the intervals
# analysis: sequential                 # lets a clear win ship early
# variants: {control: v1, treatment: v2}   # the files in variants/ that the arms serve
# same_model: false                    # when the model is the change

primary: resolution_rate               # must improve
min_effect: {absolute: 0.02}           # the least gain worth finding; `liftgate size` plans for it
guardrails:                            # the most that each may worsen
  cost_per_session: {relative: 0.10}
  p95_turn_latency: {relative: 0.10}
  tool_error_rate: {absolute: 0.005}

metrics:                               # any that is neither primary nor a guardrail is only reported
  resolution_rate:
    numerator: {sessions_without: [handoff, ticket_reopened, unanswered_turn]}
    denominator: sessions
    better: higher
  cost_per_session: {numerator: cost_usd, denominator: sessions, better: lower}
  p95_turn_latency: {quantile: 0.95, of: turn_latency_ms, better: lower}
  tool_error_rate: {numerator: tool_errors, denominator: tool_calls, better: lower}
