"""Health rules, verdicts and reasons. No I/O."""
