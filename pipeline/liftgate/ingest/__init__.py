"""Log files in, typed rows out."""
