# yaml-language-server: $$schema=schemas/settings.json
# USD per million tokens, by model_version. Needed for cost unless the calls log cost_usd.
prices:
  # flash-001: {input: 0.30, cached_input: 0.075, output: 2.50}
  # big:                                # also prices big-2026-01-15
  #   - {input: 3, cached_input: 0.3, cache_write: 3.75, output: 15}
  #   - {from: 2026-04-01, input: 2, output: 10}
  #   - {from: 2026-04-01, above_input_tokens: 200000, input: 4, output: 15}
  # "*": {input: 0.30, output: 2.50}     # any other model, or none logged

# Only where your logs differ from logs/LOG/ and the standard columns.
# logs:
#   exposures:
#     path: "exports/turns_*.csv"
#     columns: {user_id: customer, arm: variant}   # Liftgate's name, then yours
#     constants: {experiment: triage}    # for columns that the files lack
#     null_values: ["null", "?"]
#     timestamp_format: "%d/%m/%Y %H:%M:%S"
#     timezone: America/New_York         # of times that name no zone
#   model_calls:
#     ok_values: [success]               # statuses that are no failure

# Told when a decision or a blocking health check changes. Slack's incoming webhooks work.
# webhook: {url_env: LIFTGATE_WEBHOOK}

# The model that grades, for `grader: judge`. Its key comes from OPENAI_API_KEY.
# judge: {model: gpt-4o-mini}

# The stages at which a variant must ship before anyone can approve it.
# require_stages: [golden_set, shadow, live]

# memory_limit: 3GB
