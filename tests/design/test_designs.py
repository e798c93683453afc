import json
from datetime import date, timedelta

import pytest

from liftgate.decide.live.related_designs import RelatedDesigns
from liftgate.decide.registration import design_changed, registered
from liftgate.design.project import load_project
from liftgate.errors import LiftgateError
from liftgate.logs.records import DesignRecord

DESIGN = """\
kind: online
arms: {control: 0.5, treatment: 0.5}
start: 2026-03-02
end: 2026-03-15
outcome_window: 72h
primary: rate
guardrails: {cost: {relative: 0.1}}
metrics:
  rate: {numerator: {sessions_without: [handoff, reopened]}, denominator: sessions, better: higher}
  cost: {numerator: cost_usd, denominator: sessions, better: lower}
"""


@pytest.fixture
def read(project):
    def read(text):
        project.write("experiments/t.yaml", text)
        loaded = load_project(project.folder)
        return loaded.designs.get("t") or loaded.problems["t"]

    return read


@pytest.mark.parametrize(
    ("old", "new", "place", "fix"),
    [
        ("primary:", "primery:", "line 6, key primery", "Did you mean primary?"),
        ("primary: rate", "primary: rates", "line 6, key primary", "Did you mean rate?"),
        ("72h", "72", "line 5, key outcome_window", "72h or 3d"),
        ("end: 2026-03-15", "end: 2026-03-01", "line 4, key end", "on or after"),
        ("2026-03-15", "03/04/2026", "line 4, key end", "year-month-day"),
        ("2026-03-15", "2026-02-30", "line 4, key end", "year-month-day"),
        ("start: 2026-03-02\n", "", "key start", "start: 2026-03-02"),
        ("{control: 0.5, treatment: 0.5}", "[control, treatment]", "line 2, key arms", "{control: 0.5"),
        (", treatment: 0.5", "", "line 2, key arms", "at least 2"),
        ("treatment: 0.5", "treatment: 0", "line 2, key arms.treatment", "greater than 0"),
        ("treatment: 0.5", "treatment: .nan", "line 2, key arms.treatment", "a number"),
        ("treatment:", "Control:", "line 2, key arms", "Rename one"),
        ("treatment:", "control:", "line 2, key arms.control", "twice"),
        ("{relative: 0.1}", "0.1", "line 7, key guardrails.cost", "{relative: 0.10}"),
        ("{relative: 0.1}", "{relative: 0.1, absolute: 1}", "line 7, key guardrails.cost", "one limit"),
        ("{cost: {", "{costs: {", "line 7, key guardrails.costs", "Did you mean cost?"),
        ("cost_usd", "cost", "line 10, key metrics.cost.numerator", "Did you mean cost_usd?"),
        ("sessions_without", "session_without", "key metrics.rate.numerator.session_without", "sessions_without?"),
        (", better: lower", "", "line 10, key metrics.cost.better", "better: higher"),
        ("denominator: sessions, better: lower", "better: lower", "key metrics.cost.denominator", "is missing"),
        ("primary: rate\nguardrails: {cost: {relative: 0.1}}\n", "", "key primary", "Name the metric"),
        ("kind: online", "kind: online\ntimezone: Mars/Olympus", "line 2, key timezone", "America/New_York"),
        ("kind: online", "kind: online\nalpha: 5", "line 2, key alpha", "0.5"),
        ("kind: online", "kind: online\nhypothesis: v2: better", "line 2", "in quotes"),
        ("  cost:", "\tcost:", "line 10", "spaces"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_fix(read, old, new, place, fix):
    problem = read(DESIGN.replace(old, new, 1))
    assert problem.startswith("experiments/t.yaml")
    assert place in problem
    assert fix in problem


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + DESIGN.replace("\n", "\r\n"),
        DESIGN.encode("utf-16"),
        DESIGN.replace("0.1", "10%").replace("72h", "3 d").replace("2026-03-02", "'2026-03-02'"),
        DESIGN.replace("[handoff, reopened]", "[Reopened, handoff]") + "salt:\ntimezone: utc\n",
    ],
)
def test_other_spellings_give_the_same_design(read, text):
    assert read(text) == read(DESIGN)


def test_words_that_yaml_would_convert_stay_text(read):
    design = read(DESIGN.replace("control", "off").replace("treatment", "1.10") + "salt: 007")
    assert list(design.arms) == ["off", "1.10"]
    assert design.salt == "007"


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (DESIGN + "#" * 300_000, "256 KB"),
        (DESIGN.replace("control: 0.5", ", ".join(f"a{n}: 1" for n in range(50))), "at most 50"),
        (DESIGN + "".join(f"  m{n}: {{quantile: 0.5, of: turn_latency_ms, better: lower}}\n" for n in range(49)), "50"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)), "20,000 values"),
        ("a: " + "[" * 2000, "nesting"),
    ],
    ids=["size", "arms", "metrics", "aliases", "depth"],
)
def test_limits(read, text, limit):
    assert limit in read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prices: {flash: {input: 1}}", "line 1, key prices.flash.output: is missing"),
        ("prices: {flash: [{input: 1, output: 1}, {input: 2}]}", "key prices.flash.2.output: is missing"),
        ("prices: {flash: [{input: 1, output: 1}, {input: 2, output: 2}]}", "prices.flash.2: is for the same calls"),
        ("prices: {flash: []}", "key prices.flash: list at least 1"),
        ("prices: {flash: 3}", "key prices.flash: found '3'; write keys and values here"),
        ("memory_limit: 3", "such as 3GB"),
        ("logs: {exposure: {}}", "Did you mean exposures?"),
        ("logs: {outcomes: {columns: {sesion_id: chat}}}", "Use session_id"),
    ],
)
def test_mistakes_in_the_settings(project, read, text, message):
    project.write("liftgate.yaml", text)
    with pytest.raises(LiftgateError, match=r"^liftgate\.yaml") as error:
        read(DESIGN)
    assert message in str(error.value)


def test_the_cutoff_follows_the_zones_days_across_a_clock_change(read):
    calendar = read(DESIGN + "timezone: America/New_York").calendar
    cutoffs = [calendar.cutoff(date(2026, 3, day)) for day in (4, 5, 7, 8, 10, 11, 18, 30)]
    assert [cutoff and cutoff.day for cutoff in cutoffs] == [None, 2, 4, 4, 6, 8, 15, 15]
    assert calendar.final_day == calendar.end + timedelta(3)


@pytest.mark.parametrize(
    ("versions", "status"),
    [
        ([DESIGN, DESIGN.replace("0.5", "1") + "hypothesis: Reworded.\nstopped: 2026-03-10"], "pass"),
        ([DESIGN, DESIGN.replace("0.1", "0.2")], "hold"),
        ([DESIGN, DESIGN.replace(", reopened", "")], "hold"),
        ([DESIGN, DESIGN + "alpha: 0.1", DESIGN + "alpha: 0.1"], "hold"),
        ([DESIGN, DESIGN + "exclude: [{from: 2026-03-03, to: 2026-03-03}]"], "hold"),
        ([DESIGN, DESIGN + "alpha: 0.1", DESIGN], "pass"),
        ([DESIGN, DESIGN + "alpha: 0.1\namended: Mistyped."], "warn"),
        ([DESIGN, DESIGN + "alpha: 0.1\namended: Mistyped.", DESIGN + "alpha: 0.1"], "warn"),
        ([DESIGN, DESIGN + "alpha: 0.1\namended: Mistyped.", DESIGN + "alpha: 0.2\namended: Mistyped."], "hold"),
        ([DESIGN + "amended: Just in case.", DESIGN + "alpha: 0.1\namended: Just in case."], "hold"),
    ],
)
def test_design_changes_after_estimates(read, versions, status):
    *earlier, current = map(read, versions)

    def history(had_estimates):
        return [DesignRecord(None, "t", registered(d), d.amended, "t", None, d.start, had_estimates) for d in earlier]

    assert design_changed("t", current, history(True)).status == status
    assert design_changed("t", current, history(False)).status == "pass"


def test_a_phase_whose_file_is_gone_or_broken_still_starts_its_ramp(project, read):
    later = read(DESIGN)
    history = [DesignRecord(None, "phase_1", "{}", "", "T", None, date(2026, 2, 1), True)]
    assert RelatedDesigns(load_project(project.folder), history).ramp_start(later) == date(2026, 2, 1)


def test_a_part_that_the_first_record_lacks_counts_from_the_next(read):
    design = read(DESIGN)
    parts = json.loads(registered(design))
    older = json.dumps({key: value for key, value in parts.items() if key != "alpha"})
    history = [DesignRecord(None, "t", text, "", "t", None, None, True) for text in (older, registered(design))]
    assert design_changed("t", design, history).status == "pass"
    assert design_changed("t", read(DESIGN + "alpha: 0.1\n"), history).status == "hold"


@pytest.mark.parametrize(
    ("change", "status"),
    [("timeout_seconds: 600", "hold"), ("ineligible: {topic: hard}", "hold"), ("tools: {refund: read}", "pass")],
)
def test_changing_a_shadow_back_is_enough_only_when_the_pairs_between_are_dropped(read, change, status):
    text = "kind: shadow\narms: [production, candidate]\nstart: 2026-03-02\nend: 2026-03-15\n"
    text += "guardrails: {completion_rate: {absolute: 0.05}}\n"
    design, changed = read(text), read(text + change)
    history = [DesignRecord(None, "t", registered(one), "", "t", None, None, True) for one in (design, changed, design)]
    assert design_changed("t", design, history).status == status
    assert design_changed("t", read(text + "amended: A trial of other settings."), history).status != "hold"


def test_a_golden_sets_mistyped_condition_is_its_own_problem(project, read):
    project.write("liftgate.yaml", {"logs": {"tool_calls": {"columns": {"ts": "created_at"}}}})
    project.write("experiments/other.yaml", DESIGN)
    contracts = {"safe": {"never": "created_at > 'yesterday'"}}
    assert read({"kind": "offline", "arms": ["v1", "v2"], "contracts": contracts}).startswith("experiments/t.yaml")


@pytest.mark.parametrize(("trusted", "rubrics"), [("people", ["judge"]), ("judge", []), ("Judge", [])])
def test_no_model_stands_for_the_trusted_grader_however_it_is_spelled(read, trusted, rubrics):
    design = read(f"{DESIGN}  quality: {{grader: judge, better: higher}}\ntrusted_grader: {trusted}\n")
    assert list(design.own_rubrics) == rubrics
