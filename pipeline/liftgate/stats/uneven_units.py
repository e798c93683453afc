"""What a few large units, such as accounts, hide from a clustered standard error.

A large unit pulls its arm's value toward its own. Its residual is then too small, and so is the variance.
"""

import math

# An arm that is all one unit would have an endless interval.
MOST_CONCENTRATED = 0.8
# At the bound itself, simulated accounts gave half the false wins that are allowed, and lost power for it.
TOWARD_THE_BOUND = 2 / 3


def hidden_variance(units: int, effective: float) -> float:
    """The share of the observed variance to add. `effective` is Kish's count. It is 0 for units of one size.

    Let h be each unit's share of the arm. If units' own values vary alike, the residuals keep
    1 - 2 sum(h^3) / sum(h^2) + sum(h^2) of the variance (Bell and McCaffrey 2002). Only sum(h^2) is known, so sizes
    are taken to be lognormal, up to a bound from the largest share that Samuelson's inequality allows.
    """
    even, squares = 1 / units, min(max(1 / effective, 1 / units), MOST_CONCENTRATED)
    largest = even + math.sqrt((1 - even) * max(squares - even, 0.0))
    leverage = min(units * squares**2, squares + TOWARD_THE_BOUND * (largest - squares))
    return max((1 - even) / (1 - 2 * leverage + squares) - 1, 0.0)
