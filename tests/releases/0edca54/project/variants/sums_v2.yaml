agent: sums
model: flash-001
prompt: You are sums_v2.
