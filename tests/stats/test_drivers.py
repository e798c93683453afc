import pytest

from drivers import NO_EFFECT, PLANTED, falsely_named, found_first


@pytest.mark.parametrize("case", ["No effect, 400 users", "No effect, but one tool is used more"])
def test_a_driver_is_seldom_named_where_there_is_none(case):
    assert falsely_named(NO_EFFECT[case], 100) <= 0.07


def test_a_planted_cause_comes_first():
    assert found_first(PLANTED["One tool, 1,000 users"], 60) >= 0.9
