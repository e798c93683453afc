"""The same for golden sets, where the unit is the case."""
