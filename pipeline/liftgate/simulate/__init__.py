"""Simulated logs."""
