"""Validated designs and settings."""
