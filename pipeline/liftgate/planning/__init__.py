"""Sizing a test, and A/A checks, from users who are already in the logs."""
