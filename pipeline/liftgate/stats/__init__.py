"""Summaries in, estimates out. No I/O and no clock."""
