# variants/v2.yaml
model: flash-001
prompt: Look the order up, then answer the customer.
