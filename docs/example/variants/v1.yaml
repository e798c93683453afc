prompt: Convert the amount.
