"""The only code that rewrites logs: forgetting a user, and letting text expire."""
