# variants/v1.yaml
model: flash-001
prompt: Answer the customer.
