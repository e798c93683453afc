"""Deciding a canary, look by look."""
