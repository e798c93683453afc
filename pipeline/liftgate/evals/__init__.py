"""Running agents and graders, and carrying a variant from candidate to active. It only appends to the logs."""
