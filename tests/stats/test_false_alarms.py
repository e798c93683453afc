from false_alarms import measure


def test_two_model_versions_in_both_arms_seldom_invalidate_a_test():
    assert measure("30% in both arms, 1,000 users", 300)["drift"] <= 0.01


def test_a_version_that_favours_one_arm_blocks_the_ship():
    assert measure("30% against 40%, 3,000 users", 40)["blocked"] >= 0.9
