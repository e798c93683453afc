"""Bringing logs from object stores, databases and traces to this machine."""
