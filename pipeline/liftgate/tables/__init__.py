"""The row types of the published tables."""
