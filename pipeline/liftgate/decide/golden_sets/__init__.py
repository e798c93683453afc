"""Health checks, estimates and decisions for golden sets and shadows, where the unit is the case."""
