"""Marts in, result tables out."""
