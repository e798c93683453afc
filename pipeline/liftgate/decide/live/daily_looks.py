"""The levels at which a metric is tested on each day, so that reading it daily keeps the error rate."""

from liftgate.decide.live.evidence import Look
from liftgate.design.online import OnlineDesign
from liftgate.stats.comparison import Comparison, Tails
from liftgate.stats.sequential import Boundary, obrien_fleming, quadratic


class DailyLooks:
    """Of one metric in one treatment arm. Ask for each day in order."""

    def __init__(self, design: OnlineDesign, name: str) -> None:
        self.design, self.metric, self.alpha = design, design.metrics[name], design.alpha_of(name)
        self.gain, self.harm = Boundary(self.alpha / 2), Boundary(self.alpha / 2)
        self.levels = Tails.even(self.alpha)
        self.cutoff, self.se, self.size = -1, 0.0, 0.0

    def tails(self, look: Look, comparison: Comparison, size: float) -> Tails:
        """`size` is what the estimate averages over, in both arms."""
        if look.is_final and self.design.analysis == "fixed":
            return Tails.even(self.alpha)
        # A day without an interval is no look, and its alpha is kept for the next.
        if comparison.se and comparison.spread and look.cutoff > self.cutoff:
            time, growth = (look.cutoff + 1) / self.design.calendar.days, self._growth(comparison.se, size)
            gain = self.gain.look(obrien_fleming(self.alpha / 2, time), growth)
            harm = self.harm.look(quadratic(self.alpha / 2, time), growth)
            self.levels = Tails(gain, harm).signed(-self.metric.worse_sign)
            self.cutoff, self.se, self.size = look.cutoff, comparison.se, size
        return self.levels

    def _growth(self, se: float, size: float) -> float:
        if not self.se or not self.size:
            return 1.0
        precision = (self.se / se) ** 2
        if precision > 1 and not self.metric.is_per_user:
            return precision
        # An outlier, or users' sums adding up, moves an estimate without making it surer. The total's variance tells.
        return max(precision, (se * size / (self.se * self.size)) ** 2)
