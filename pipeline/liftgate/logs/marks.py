"""What the rows that are made from traces tell a run about themselves."""

PROBLEM = "liftgate_problem"
"""A further column. A row with a value in it is unusable, for that reason."""
NOT_KEPT = "[not kept]"
"""A tool call has this in place of arguments that nobody asked Liftgate to keep."""
