"""What the logs hold, where their files are, and the append-only writer."""
