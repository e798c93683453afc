"""Pooled groups against the moments of their users taken together."""

import numpy as np
import pytest

from liftgate.stats.pooling import Groups


def test_pooled_groups_have_the_moments_of_their_users():
    noise = np.random.default_rng(0)
    groups = [noise.normal(size, 1, (size, 2)) for size in (1, 5, 9, 4)]
    deviations = [one - one.mean(0) for one in groups]
    given = Groups(
        np.array([len(one) for one in groups]),
        np.array([one.sum(0) for one in groups]),
        np.array([one.T @ one for one in deviations]),
    )
    pooled = given.pooled(np.array([7, 7, 7, 8]), np.array([True, True, True, False]))
    users = np.concatenate(groups[:3])
    assert list(pooled) == [7]
    assert pooled[7].users == 15
    assert pooled[7].value == pytest.approx(users[:, 0].sum() / users[:, 1].sum())
    assert pooled[7].covariance == pytest.approx(np.cov(users.T))
