"""The rows behind a page's case browser."""

from dataclasses import dataclass

from liftgate.tables.golden_sets import Dated


@dataclass(frozen=True)
class CaseComparison(Dated):
    """One row per candidate and case, the most serious differences first."""

    arm: str
    """The candidate."""
    case_id: str
    """The case."""
    kind: str
    """regression, empty, improvement, effects, tools, unscored, wording, same or unpaired. Alone: failing, passing."""
    graders: str
    """A JSON list of the graders by which it is worse, or else better. It may also name failures and contracts."""
    dimensions: str
    """The case's value of each of the design's dimensions, as JSON."""
    input: str | None
    """The case's input."""
    expected_output: str | None
    """The case's expected output."""
    control_trial: str | None
    """The baseline's best trial of a regression, or else its worst, as JSON with its output, calls and grades."""
    treatment_trial: str | None
    """The candidate's best trial of an improvement, or else its worst, in the same form."""
    is_whole: bool
    """True for the 5,000 cases that differ most. The others have a typical trial, cut to 2,000 characters."""
