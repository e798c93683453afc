prompt: You help customers with their orders.
