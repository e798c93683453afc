"""What real logs do: undeserved ships, the true wins that look like them, and the way out of each hold."""

import random

import pytest

from helpers.projects import Project
from helpers.scenarios import ARMS, COST, PRICES, Scenario, World, ratio

pytestmark = pytest.mark.slow
world = World()
BY_COST = {"metric": COST, "primary": None, "guardrails": {"m": {"relative": 0.1}}}
TOOL_ERRORS = ratio("tool_errors", "tool_calls", "lower")


def users(each=300):
    """The id, the arm, and a rank from 0 to 99."""
    return ((f"{arm}-{number}", arm, number % 100) for arm in ARMS for number in range(each))


def with_way_out(s, check, **keys):
    s.design(**keys)
    s.design(name=f"{s.name}_accepted", logged_as=s.name, accept={check: "We looked."}, **keys)


@world.scenario
def misspelt_event(s):
    unhappy = {"unhappy": ratio({"sessions_with": "complaints"}, "sessions", "lower")}
    with_way_out(s, "join_rate", others=unhappy, guardrails={"unhappy": {"absolute": 0.05}})
    s.clear_win()
    s.outcome("treatment-0-1", "complaint")


@world.scenario
def misspelt_filter(s):
    refunds = {"refunds": ratio({"from": "tool_calls", "where": "tool = 'refnud'"}, "sessions", "lower")}
    with_way_out(s, "join_rate", others=refunds, guardrails={"refunds": {"absolute": 0.05}})
    s.clear_win()
    s.tool(s.logs["exposures"][-1]["invocation_id"], 1.1, tool="refund")


@world.scenario
def forbidden_under_another_name(s):
    with_way_out(s, "join_rate", contracts={"safe": {"forbids": ["drop_table"]}})
    s.clear_win()
    for row in s.logs["exposures"]:
        s.tool(row["invocation_id"], 1.1, tool="mcp__db__dropTable" if row is s.logs["exposures"][-1] else "search")


@world.scenario
def limit_in_percent(s):
    with_way_out(s, "loose_limits", **BY_COST | {"guardrails": {"m": {"relative": 10}}})
    for user, arm, rank in users(50):
        s.turn(user, arm, call={"input_tokens": (1000 + rank) * (1 if arm == "control" else 4)})


@world.scenario
def unchecked_judge(s):
    with_way_out(s, "unchecked_judge", metric={"grader": "judge", "better": "higher"})
    for user, arm, rank in users():
        score = float(rank < (50 if arm == "control" else 80))
        s.logs["scores"].append({"invocation_id": s.turn(user, arm), "grader": "judge", "ts": s.at(2), "score": score})


def delegating(s, log, **keys):
    with_way_out(s, "lost_rows", **keys)
    for user, arm, rank in users():
        s.tool(s.turn(user, arm, call={"input_tokens": 1000 + rank}), 1.1)
        if arm == "treatment" and rank < 40:
            log(s.id(f"own trace of {user}"))


@world.scenario
def unowned_cost(s):
    delegating(s, lambda id_: s.call(id_, 1.1), **BY_COST)


@world.scenario
def unowned_forbidden_call(s):
    delegating(s, lambda id_: s.tool(id_, 1.1, tool="wipe"), **BY_COST, contracts={"safe": {"forbids": ["wipe"]}})


@world.scenario
def hours_lost(s):
    with_way_out(s, "log_form", days=3)
    s.design(name="hours_lost_excluded", logged_as=s.name, days=3, exclude=[{"from": s.day(2), "to": s.day(2)}])
    for hour in range(72):
        for user, arm, rank in users(25):
            s.turn(f"{hour}-{user}", arm, hour, latency_ms=None)
            if rank < 10 and not (arm == "treatment" and 50 <= hour < 64):
                s.outcome(f"{hour}-{user}", "handoff", hour + 0.1)


@world.scenario
def part_renamed(s):
    with_way_out(s, "log_form")
    for user, arm, rank in users():
        s.turn(user, arm)
        if rank < 40:
            s.outcome(user, "escalation" if arm == "treatment" and rank < 20 else "handoff")


@world.scenario
def orders_twice(s):
    with_way_out(s, "log_form", metric=ratio({"sum": "order"}))
    for user, arm, rank in users():
        s.turn(user, arm)
        for copy in range((rank < 50) + (arm == "treatment" and rank < 25)):
            s.outcome(user, "order", 2 + copy / 3600, value=20.0 + rank, event_id=str(copy))


@world.scenario
def calls_twice(s):
    with_way_out(s, "log_form", metric=COST)
    for user, arm, rank in users():
        turn = s.turn(user, arm, call={"input_tokens": 1000 + rank})
        if arm == "control":
            s.call(turn, 1.001, call_id="of another instrumentor", input_tokens=1000 + rank)


@world.scenario
def failures_without_a_status(s):
    with_way_out(s, "log_form", metric=TOOL_ERRORS, primary=None, guardrails={"m": {"absolute": 0.06}})
    for user, arm, rank in users():
        status = "error" if rank < 5 else None if arm == "treatment" and rank < 25 else "ok"
        s.tool(s.turn(user, arm), 1.1, status=status)


@world.scenario
def sessions_rise_unseen(s):
    """The users' sessions vary so much that a tenth more of them does not show."""
    with_way_out(s, "denominator_shift", days=3)
    for user, arm, rank in users(400):
        for session in range(20 if rank < 200 else 2):
            s.turn(user, arm, 1 + 24 * min(session, 2), f"s{session}", latency_ms=None)
            if (session + rank) % 2:
                s.outcome(user, "handoff", 2 + 24 * min(session, 2), f"s{session}")
            if arm == "treatment" and session % 10 == 9:
                s.turn(user, arm, 50, f"again {session}", latency_ms=None)


@world.scenario
def abandoned_sessions_come_first(s):
    with_way_out(s, "denominator_shift", days=5)
    for user, arm, rank in users(600):
        for day in range(5):
            if arm == "treatment" and (rank + day) % 3 == 0:
                s.turn(user, arm, 24 * day + 0.9, f"reload {day}", latency_ms=None)
            s.turn(user, arm, 24 * day + 1, f"s{day}", latency_ms=None)
            if (rank // 3 + day) % 2:
                s.outcome(user, "handoff", 24 * day + 2, f"s{day}")


@world.scenario
def renamed_in_two(s):
    with_way_out(s, "log_form")
    for user, arm, rank in users(1000):
        s.turn(user, arm)
        if rank < 40:
            s.outcome(user, ("billing", "tech")[rank % 2] if arm == "treatment" and rank < 20 else "handoff")


@world.scenario
def evenings_lost(s):
    with_way_out(s, "log_form", days=8)
    for hour in range(0, 24 * 8, 2):
        for user, arm, rank in users(10):
            s.turn(f"{hour}-{user}", arm, hour, latency_ms=None)
            if rank < 4 and not (arm == "treatment" and hour % 24 >= 16):
                s.outcome(f"{hour}-{user}", "handoff", hour + 0.1)


@world.scenario
def unowned_calls_grow_larger(s):
    with_way_out(s, "lost_rows", **BY_COST)
    for user, arm, rank in users():
        s.turn(user, arm, call={"input_tokens": 1000 + rank})
    for day in range(-7, 1):
        for job in range(200):
            s.call(s.id(f"job {day} {job}"), 24 * day + 3, input_tokens=1000 if day < 0 else 9000)


@world.scenario
def unowned_calls_take_time(s):
    wait = {"wait": {"quantile": 0.5, "of": "turn_latency_ms", "better": "lower"}}
    with_way_out(s, "lost_rows", others=wait, guardrails={"wait": {"relative": 0.5}})
    for user, arm, rank in users():
        s.turn(user, arm, latency_ms=1000 + rank)
        if rank < (40 if arm == "control" else 10):
            s.outcome(user, "handoff")
    for job in range(50):
        s.call(s.id(f"job {job}"), 3)


HOLDS = {
    "abandoned_sessions_come_first": ("denominator_shift", "33.4% more sessions"),
    "renamed_in_two": ("log_form", "billing and tech"),
    "evenings_lost": ("log_form", "Each day from 16:00 to 23:00 UTC"),
    "unowned_calls_grow_larger": ("lost_rows", "does not pass m"),
    "unowned_calls_take_time": ("lost_rows", "wait leaves out the time"),
    "misspelt_event": ("join_rate", "complaints, which the outcomes log has never had. Did you mean complaint?"),
    "misspelt_filter": ("join_rate", "No row has met a `where` of refunds"),
    "forbidden_under_another_name": ("join_rate", "mcp__db__droptable"),
    "limit_in_percent": ("loose_limits", "write `relative: 0.1`"),
    "unchecked_judge": ("unchecked_judge", "trusted_grader"),
    "unowned_cost": ("lost_rows", "120 model_calls of the test's days join no turn"),
    "unowned_forbidden_call": ("lost_rows", "forbids wipe"),
    "hours_lost": ("log_form", "02:00 to"),
    "part_renamed": ("log_form", "Only treatment logs escalation"),
    "orders_twice": ("log_form", "33.3% of the order events repeat"),
    "calls_twice": ("log_form", "In control, 50.0% of the model calls repeat"),
    "failures_without_a_status": ("log_form", "60 tool calls lack a status"),
    "sessions_rise_unseen": ("denominator_shift", "first sessions"),
}


@pytest.mark.parametrize("name", HOLDS)
def test_an_undeserved_ship_is_held_with_its_cause_and_the_way_out_works(published, name):
    check, cause = HOLDS[name]
    found = published.check(name, check)
    assert (found.status, published.decision(name).decision) == ("hold", "inconclusive"), published.decision(
        name
    ).reason
    assert cause in found.detail
    assert f"`accept: {{{check}: REASON}}`" in found.detail
    assert published.decision(f"{name}_accepted").decision == "ship"


def test_without_the_day_of_lost_hours_the_arms_are_equal(published):
    assert published.metric("hours_lost_excluded", "m").diff == pytest.approx(0)


def test_calls_without_a_turn_have_a_fate_of_their_own(published):
    (row,) = published.rows("row_fates", experiment="unowned_cost", fate="unknown_turn")
    assert (row.log, row.arm, row.row_count) == ("model_calls", None, 120)


@world.scenario
def rare_event_of_earlier_weeks(s):
    outage = {"outage": ratio({"sessions_with": "outage"}, "sessions", "lower")}
    s.design(others=outage, guardrails={"outage": {"absolute": 0.05}})
    s.clear_win()
    s.outcome("someone", "outage", -900)


@world.scenario
def batch_jobs_as_ever(s):
    s.design(**BY_COST)
    for user, arm, rank in users():
        s.turn(user, arm, call={"input_tokens": 1000 + rank})
    for day in range(-7, 1):
        for job in range(200):
            s.call(s.id(f"job {day} {job}"), 24 * day + 3)


def test_calls_without_a_turn_are_named_even_when_nothing_rests_on_them(published):
    found = published.check("batch_jobs_as_ever", "lost_rows")
    assert (found.status, found.detail) == ("pass", "No `ship` rests on the 200 calls without a turn.")


@world.scenario
def new_feature_event(s):
    s.design()
    s.clear_win(300)
    for number in range(90):
        s.outcome(f"treatment-0-{number}", "used_the_new_button")


@world.scenario
def fewer_tool_calls(s):
    errors = {"errors": ratio("tool_errors", "tool_calls", "lower")}
    s.design(others=errors, guardrails={"errors": {"absolute": 0.1}})
    s.clear_win(300)
    for number, row in enumerate(s.logs["exposures"]):
        for call in range(4 if row["arm"] == "control" else 2):
            s.tool(row["invocation_id"], 1.1, call_id=str(call), status="error" if number // 2 % 20 == 0 else "ok")


@world.scenario
def new_event_of_success(s):
    s.design()
    for user, arm, rank in users():
        s.turn(user, arm)
        if rank < (40 if arm == "control" else 20):
            s.outcome(user, "handoff")
        elif arm == "treatment":
            s.outcome(user, "confirmed")


@world.scenario
def small_loss_beside_a_large_win(s):
    s.design(days=3)
    for hour in range(72):
        for user, arm, rank in users(25):
            s.turn(f"{hour}-{user}", arm, hour, latency_ms=None)
            if rank < (15 if arm == "control" else 0 if 50 <= hour < 56 else 8):
                s.outcome(f"{hour}-{user}", "handoff", hour + 0.1)


@world.scenario
def closed_on_sundays(s):
    s.design(days=7, outcome_window="48h")
    for day in range(-14, 9):
        for user, arm, rank in users(100):
            s.turn(f"{day}-{user}", arm if day >= 0 else None, 24 * day + 12, latency_ms=None)
            if rank < (25 if arm == "treatment" and day >= 0 else 40):
                s.outcome(f"{day}-{user}", "handoff", 24 * day + (36 if day % 7 == 6 else 13))


@world.scenario
def first_exposures_only(s):
    s.design(ratio({"users_with": "purchase"}), days=12)
    for day in range(6):
        for user, arm, rank in users(int(600 * 0.4**day)):
            s.turn(f"{day}-{user}", arm, 24 * day + 1, latency_ms=None)
            if rank % 10 < (2 if arm == "control" else 4):
                s.outcome(f"{day}-{user}", "purchase", 24 * day + 2)


@world.scenario
def talkative_users(s):
    s.design(days=5, arms={"control": 9, "treatment": 1})
    dice = random.Random(1)
    for number in range(300):
        arm, day = ARMS[number % 10 == 0], number // 10 % 5
        for _ in range(int(dice.paretovariate(0.9)) % 150 + 1):
            s.turn(number, arm, 24 * day + 1, latency_ms=None)
        if dice.random() < (0.7 if arm == "control" else 0.2):
            s.outcome(number, "handoff", 24 * day + 2)


@world.scenario
def fewer_returns(s):
    s.design(days=3)
    for user, arm, rank in users(500):
        for day in range(3 if rank % 2 and arm == "control" else 1):
            s.turn(user, arm, 24 * day + 1, f"s{day}", latency_ms=None)
            if rank // 2 < (20 if arm == "control" else 12):
                s.outcome(user, "handoff", 24 * day + 2, f"s{day}")


@world.scenario
def embeddings(s):
    s.design(**BY_COST, same_model=False)
    for user, arm, rank in users(50):
        turn = s.turn(user, arm, call={"input_tokens": 1000 + rank})
        s.call(turn, 1, call_id="1", model_version="text-embedding-3", output_tokens=None, cost_usd=1e-6)


for scenario in (small_loss_beside_a_large_win, talkative_users, fewer_returns):
    # The logs go on after the test's end.
    scenario.outcome("someone", "handoff", 24 * (scenario.designs[scenario.name]["end"] - scenario.start).days + 30)


@pytest.mark.parametrize(
    "name",
    [
        *("rare_event_of_earlier_weeks", "batch_jobs_as_ever", "new_feature_event", "small_loss_beside_a_large_win"),
        *("closed_on_sundays", "first_exposures_only", "talkative_users", "fewer_returns", "embeddings"),
        *("fewer_tool_calls", "new_event_of_success"),
    ],
)
def test_an_honest_win_ships_without_a_warning(published, name):
    decision = published.decision(name)
    checks = published.rows("health_checks", experiment=name, as_of=decision.as_of)
    assert [row.detail for row in checks if row.status not in ("pass", "skipped")] == []
    assert decision.decision == "ship"


@world.scenario
def placeholder_user(s):
    s.design()
    for user, arm, rank in users():
        is_anonymous = rank < 20
        s.turn("undefined" if is_anonymous else user, arm, 1, str(user))
        if rank < 40:
            s.outcome("undefined" if is_anonymous else user, "handoff", 2, str(user))


def test_a_user_who_blurs_the_result_is_named(published):
    check = published.check("placeholder_user", "dominant_unit")
    assert check.status == "warn"
    assert "undefined" in check.detail


def usage(s, of_treatment, of_control=lambda rank: {}):
    with_way_out(s, "unknown_usage", **BY_COST)
    for user, arm, rank in users(100):
        call = (of_control if arm == "control" else of_treatment)(rank)
        s.turn(user, arm, call={"input_tokens": 1000 + rank} | call)


def stopped_stream(rank):
    return {"input_tokens": None, "output_tokens": None} if rank < 2 else {}


usage(world.new("no_output"), lambda rank: {"output_tokens": 0})
usage(world.new("zero_cost"), lambda rank: {"cost_usd": 0.0})
usage(world.new("stopped_streams"), stopped_stream, stopped_stream)


@pytest.mark.parametrize("name", ["no_output", "zero_cost", "stopped_streams"])
def test_a_cost_that_the_rows_do_not_show_has_no_estimate_until_that_is_accepted(published, name):
    assert published.metric(name, "m").diff is None
    assert "`accept: {unknown_usage: REASON}`" in published.decision(name).reason
    assert published.decision(f"{name}_accepted").decision == "ship"


def test_another_tier_has_no_cost_until_it_has_a_price(project):
    s = Scenario("t")
    usage(s, lambda rank: {"service_tier": "Priority"}, lambda rank: {"service_tier": "default"})
    assert "no price for flash with service_tier: priority" in s.write(project).run().decision("t").reason
    dear = {"service_tier": "priority", "input": 0.6, "output": 5}
    s.write(project, prices={"flash": [PRICES["flash"], dear]}).run()
    assert project.metric("t", "m").lift == pytest.approx(1)


@world.scenario
def split_by_day(s):
    s.design(days=3)
    for day, counts in enumerate([(300, 100), (150, 250), (150, 250)]):
        for arm, count in zip(ARMS, counts, strict=True):
            for number in range(count):
                s.turn(f"{day}-{arm}-{number}", arm, 24 * day + 1, latency_ms=None)
                s.outcome(f"{day}-{arm}-{number}", "handoff" if number % 2 else "visit", 24 * day + 2)


def test_imbalances_that_cancel_fail_the_split(published):
    check = published.check("split_by_day", "srm")
    assert check.status == "fail"
    assert str(split_by_day.day(1)) in check.detail


@world.scenario
def bad_first_file(s):
    s.design(days=6)
    for day in range(7):
        s.clear_win(day=day)
    s.logs["exposures"] += [s.logs["exposures"][0] | {"user_id": None}] * 10


def test_a_test_that_later_rows_can_cure_is_never_called_invalid(published):
    assert {row.decision for row in published.rows("decisions", experiment="bad_first_file")} == {"collecting", "ship"}


@world.scenario
def harm_that_fades(s):
    s.design(days=6)
    for day in range(7):
        for user, arm, rank in users(100 if day == 0 else 400):
            s.turn(f"{day}-{user}", arm, 24 * day + 1, latency_ms=None)
            if rank < (70 if arm == "treatment" and day == 0 else 40):
                s.outcome(f"{day}-{user}", "handoff", 24 * day + 2)


def test_a_rejection_does_not_go_back_to_collecting(published):
    rows = published.rows("decisions", experiment="harm_that_fades")
    assert [row.decision for row in rows[1:-1]] == ["reject"] * 5
    assert f"clearly worse on {harm_that_fades.day(1)}" in rows[-2].reason


@pytest.fixture(scope="module")
def second_designs(tmp_path_factory):
    """A test fails its limit on cost. Then come a copy with a looser limit, a new metric and a later phase."""
    s, project = Scenario("t"), Project(tmp_path_factory.mktemp("second"))
    keys = {"others": {"cost": COST}, "logged_as": "t"}
    s.design(guardrails={"cost": {"relative": 0.1}}, **keys)
    for day in (0, 3):
        s.clear_win(day=day)
    for number, row in enumerate(s.logs["model_calls"]):
        row["input_tokens"] = number % 50 + (1500 if number // 200 % 2 else 1000)
    assert s.write(project).run().decision("t").decision == "reject"
    looser = keys | {"guardrails": {"cost": {"relative": 0.5}}}
    s.design(name="copy", **looser)
    s.design(name="explained_copy", amended="Finance allows it.", **looser)
    s.design(name="next_phase", start=s.day(3), end=s.day(3), **looser)
    s.designs["t"]["metrics"]["tokens"] = ratio("input_tokens", "turns", "lower")
    return s.write(project).run().run("--details", "copy")


def test_a_copy_of_a_decided_design_is_held_until_it_says_why(second_designs):
    assert second_designs.decision("copy").decision == "inconclusive"
    assert "published as t" in second_designs.decision("copy").reason
    assert second_designs.decision("explained_copy").decision == "ship"
    assert "Finance allows it." in second_designs.decision("explained_copy").reason
    assert second_designs.check("next_phase", "design_changed").status == "pass"


def test_a_metric_that_was_added_afterwards_says_so_and_is_no_finding(second_designs):
    assert "after results were seen" in second_designs.metric("t", "tokens").note
    assert "tokens (" not in second_designs.decision("t").reason


def test_a_number_with_separators_is_read_or_refused(project):
    s = Scenario("t")
    s.design(ratio({"from": "outcomes", "where": "amount > 1000"}))
    for user, arm, _ in users(5):
        s.turn(user, arm)
        s.outcome(user, "refund", amount="1,012.75" if arm == "treatment" else "12.5")
    assert s.write(project).run().metric("t", "m").treatment_value == 1
    s.outcome("control-0", "refund", 3, amount="1,012")
    assert "logs.outcomes.decimal_separator" in s.write(project).command("run").err
    s.write(project, logs={"outcomes": {"decimal_separator": "."}}).run()
    assert project.metric("t", "m").control_value == pytest.approx(0.2)
