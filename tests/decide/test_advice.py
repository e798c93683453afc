"""What a decision's reason advises, and what the terminal shows of it."""

from helpers.scenarios import World, ratio
from liftgate.workflows.webhook import LONGEST_MESSAGE, NoticeRecord, messages

world = World()


def fill(s, handoffs, day=0, users=600, harmful=(), **columns):
    """`handoffs` is each arm's share."""
    for arm, share in handoffs.items():
        for number in range(users):
            s.turn(user := f"{arm}-{day}-{users}-{number}", arm, hours=24 * day + 1, **columns)
            if number < share * users:
                s.outcome(user, "handoff", hours=24 * day + 1.5)
            elif arm in harmful and number % 2:
                s.outcome(user, "complaint", hours=24 * day + 1.5)


@world.scenario
def winners(s):
    complaints = ratio({"count": "complaint"}, better="lower")
    s.design(arms=dict.fromkeys(("control", "good", "better", "best"), 1), others={"complaints": complaints})
    fill(s, {"control": 0.6, "good": 0.45, "better": 0.21, "best": 0.2}, harmful=("good", "better", "best"))


@world.scenario
def harmful_leader(s):
    complaints = ratio({"count": "complaint"}, better="lower")
    s.design(arms=dict.fromkeys(("control", "gentle", "rude"), 1), others={"complaints": complaints})
    fill(s, {"control": 0.6, "gentle": 0.21, "rude": 0.2}, harmful=("rude",))


@world.scenario
def mistyped(s):
    others = {"complaints": ratio({"sessions_with": "complaint"}, "sessions", "lower")}
    s.design(others=others, guardrails={"complaints": {"absolute": 2}})
    s.design(name="allowed", logged_as="mistyped", others=others, guardrails={"complaints": {"absolute": 0.9}})
    fill(s, {"control": 0.6, "treatment": 0.2}, harmful=("treatment",))


@world.scenario
def reversal(s):
    s.design(days=4, analysis="fixed", min_effect={"absolute": 0.5})
    for day in range(4):
        fill(s, {"control": 0.5, "treatment": 0.8 if day == 3 else 0.2}, day, 200)


@world.scenario
def segmented(s):
    s.design(dimensions=["plan"])
    fill(s, {"control": 0.6, "treatment": 0.2}, plan="free")
    fill(s, {"control": 0.2, "treatment": 0.6}, users=100, plan="paid")


@world.scenario
def flat(s):
    s.design(min_effect={"absolute": 0.1})
    fill(s, {"control": 0.5, "treatment": 0.5})


@world.scenario
def hopeless(s):
    s.design(days=6, analysis="fixed")
    for day in range(6):
        fill(s, {"control": 0.5, "treatment": 0.51}, day, 200)


@world.scenario
def promising(s):
    s.design(days=6, analysis="fixed")
    for day in range(6):
        fill(s, {"control": 0.5, "treatment": 0.47}, day, 200)


def test_only_the_leader_is_rolled_out_and_worse_metrics_are_named(published):
    good, better, best = (published.decision("winners", arm=arm) for arm in ("good", "better", "best"))
    assert {one.decision for one in (good, better, best)} == {"ship"}
    assert best.reason.startswith(f"m is better, very likely by at least {100 * best.ci_low:.1f} points")
    assert "complaints (+0.400) is clearly worse" in best.reason
    assert best.next_step.endswith("It is not clearly ahead of better. Roll out best.")
    assert "best is not clearly ahead of it" in better.reason
    assert good.next_step.endswith("but makes complaints clearly worse. Weigh that before you choose.")


def test_a_harmless_arm_is_preferred_to_a_leader_that_is_not_clearly_ahead(published):
    assert published.decision("harmful_leader", arm="gentle").next_step.endswith("Roll out gentle.")
    assert published.decision("harmful_leader", arm="rude").next_step.endswith("Choose gentle.")


def test_a_limit_that_was_meant_as_a_percentage_holds_the_harm_that_it_would_have_caught(published):
    assert published.decision("mistyped").decision == "inconclusive"
    assert "write `absolute: 0.02`" in published.decision("mistyped").reason
    assert published.decision("allowed").decision == "ship"


def test_an_effect_that_has_reversed_warns(published):
    assert "has reversed: it is -30.0 points on the last day" in published.check("reversal", "novelty").detail


def test_a_win_under_the_planned_gain_says_so(published):
    assert "clearly less than the 50.0 points that you planned for" in published.decision("reversal").reason


def test_a_win_names_the_segment_that_it_harms(published):
    assert published.decision("segmented").decision == "ship"
    assert "m is clearly worse where plan is paid (-" in published.decision("segmented").reason


def test_a_flat_result_says_what_it_ruled_out(published):
    row = published.decision("flat")
    assert f"rules out that it is better by more than {100 * row.ci_high:.2f} points" in row.reason
    assert "The gain that you planned for is not there" in row.reason


def test_only_a_hopeless_test_is_told_so(published):
    told = {row.experiment for row in published.rows("decisions") if "very unlikely to help" in row.reason}
    assert told == {"hopeless"}


def test_a_second_run_prints_a_line_each_and_only_the_details_asked_for(published):
    printed = published.command("run", "--details", "flat").out
    assert ("flat, treatment:" in printed, "winners, best:" in printed) == (True, False)
    assert "1 worse metric" in next(line for line in printed.splitlines() if " best " in line)
    assert published.command("run", "--details", "flta").code == 2


def test_csv_output_has_no_formulas(published):
    printed = published.command("sql", "select '=1+1' as \"@a\", '-5' as b, -5 as c", "--format", "csv").out
    assert printed == "'@a,b,c\n'=1+1,-5,-5\n"


def test_notices_are_split_into_messages_that_fit():
    notices = [NoticeRecord(None, str(number), "arm", "ship", "<" * 500) for number in range(100)]
    sent = list(messages(notices))
    assert [one for message in sent for one in message] == notices
    assert max(map(len, sent)) * 4 * 500 <= LONGEST_MESSAGE
