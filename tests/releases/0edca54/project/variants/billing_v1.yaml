agent: billing
prompt: You are billing_v1.
