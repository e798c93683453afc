"""The Dagster graph that every run executes."""
