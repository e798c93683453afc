"""Health checks: whether an experiment's numbers can be believed."""
