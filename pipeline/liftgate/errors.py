class LiftgateError(Exception):
    """A problem that the user can mend. Its message names the place and the fix."""
