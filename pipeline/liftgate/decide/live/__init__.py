"""Health checks, estimates and decisions for live tests, where the unit is the user."""
