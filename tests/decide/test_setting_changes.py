"""Settings and prices that change after results were seen."""

import html
import shutil
from datetime import UTC, date, datetime

import pytest

from helpers.golden_sets import GoldenSet
from helpers.projects import Project
from helpers.scenarios import COST, PRICES, Scenario
from liftgate.decide.history import new_setting_records
from liftgate.decide.setting_changes import setting_changes
from liftgate.design.online import OnlineDesign
from liftgate.design.settings import Settings
from liftgate.logs.records import DesignRecord
from liftgate.tables.details import UsedPrice

NOW = datetime(2026, 3, 9, tzinfo=UTC)
FLASH, DEAR = PRICES["flash"], {"input": 9, "output": 9}
USED = [UsedPrice("t", "flash-20260115", date(2026, 3, 2), date(2026, 3, 3), 1000)]


def changes(*steps, has_estimates=True, designs=()):
    """Runs once under each step's settings. Returns what the last run warns of."""
    history = []
    for step in steps:
        s = Scenario("t")
        s.design(others={"cost": COST}, logged_as="t", **step.get("design", {}))
        design = OnlineDesign.model_validate(s.designs["t"])
        settings = Settings.model_validate({"prices": PRICES} | {k: v for k, v in step.items() if k != "design"})
        used = USED if settings.prices else []
        history += new_setting_records({"t": design}, settings, used, ["t"] * has_estimates, history, designs, NOW)
    return setting_changes(design, settings, history)


def outcomes(**keys):
    return {"logs": {"outcomes": keys}}


@pytest.mark.parametrize(
    ("step", "change"),
    [
        (outcomes(copies="latest"), "logs.outcomes.copies changed from none to latest"),
        (outcomes(join="session"), "logs.outcomes.join changed from user to session"),
        (outcomes(clock_skew="90s"), "logs.outcomes.clock_skew changed from none to 90s"),
        ({"design": {"session_gap": "30m"}}, "session_gap changed from none to 30m"),
    ],
)
def test_a_changed_setting_is_named(step, change):
    assert changes({}, step) == [change]


@pytest.mark.parametrize(
    "prices",
    [
        {"flash": DEAR},
        {},
        PRICES | {"flash-20260115": DEAR},
        {"flash": [FLASH, DEAR | {"from": "2026-03-03"}]},
        {"flash": [FLASH, DEAR | {"above_input_tokens": 999}]},
    ],
)
def test_a_price_that_calls_paid_is_named(prices):
    (change,) = changes({}, {"prices": prices})
    assert change.startswith(
        "the price of flash-20260115 changed from {input: 0.3, cached_input: 0.075, output: 2.5} to"
    )


@pytest.mark.parametrize(
    "steps",
    [
        [{}, {}],
        [{}, outcomes(join="user", clock_skew="0")],
        [{}, outcomes(copies="latest"), {}],
        [{}, {"logs": {"trials": {"copies": "latest"}}}],
        [{}, {"design": {"accept": {"log_gaps": "A holiday."}}}],
        [{"prices": {}}, {}],
        [{}, {"prices": PRICES | {"unused": DEAR, "*": DEAR}}],
        [{}, {"prices": {"*": FLASH | {"cache_write": FLASH["input"]}}}],
        [{}, {"prices": {"flash": [FLASH, DEAR | {"from": "2026-03-04"}]}}],
        [{}, {"prices": {"flash": [FLASH, DEAR | {"above_input_tokens": 1000}]}}],
        [{}, {"prices": {"flash": [DEAR, FLASH | {"from": "2026-03-02"}]}}],
        [{"prices": {"flash": FLASH | {"from": "2026-03-03"}}}, {}],
    ],
)
def test_what_leaves_the_result_as_it_was_seen_draws_no_warning(steps):
    assert changes(*steps) == []


def test_a_price_cannot_be_changed_by_removing_it_first():
    assert len(changes({}, {"prices": {}}, {"prices": {"flash": DEAR}})) == 1


def test_settings_may_change_until_there_are_estimates():
    assert changes({}, outcomes(copies="latest") | {"prices": {"flash": DEAR}}, has_estimates=False) == []


def test_results_from_before_there_was_a_record_rested_on_the_defaults():
    released = [DesignRecord(NOW, "t", "{}", "", "t", None, None, True)]
    assert changes({}, designs=released) == []
    assert changes(outcomes(copies="latest"), designs=released) == ["logs.outcomes.copies changed from none to latest"]


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("settings"))
    live, costless, golden = Scenario("live"), Scenario("costless"), GoldenSet("golden")
    live.design(others={"cost": COST})
    costless.design()
    golden.design()
    for s in (live, costless):
        s.clear_win()
    for arm in ("v1", "v2"):
        golden.trials(arm, [1] * 100, tokens=1000)
    for s in (live, costless, golden):
        s.write(project)
    project.run()
    project.write("experiments/costless.yaml", costless.designs["costless"] | {"accept": {"log_gaps": "A holiday."}})
    project.write("liftgate.yaml", {"prices": {"flash": DEAR}, "logs": {"trials": {"copies": "latest"}}})
    shutil.rmtree(project.root / ".liftgate")
    return project.run()


def page(project, name):
    return html.unescape((project.folder.reports / f"{name}.html").read_text())


@pytest.mark.parametrize("name", ["live", "golden"])
def test_a_new_price_warns_and_holds_nothing(changed, name):
    change = "the price of flash changed from {input: 0.3, cached_input: 0.075, output: 2.5} to {input: 9, output: 9}"
    assert changed.check(name, "design_changed").status == "warn"
    assert changed.decision(name).decision == "ship"
    assert change in changed.decision(name).reason
    assert change in page(changed, name).partition("<h3>Changes</h3>")[2]


def test_the_page_says_when_a_setting_changed(changed):
    record = changed.rows("setting_history", experiment="golden", key="logs.trials.copies")[-1]
    shown = page(changed, "golden").partition("<h3>Changes</h3>")[2]
    assert "logs.trials.copies changed from none to latest" in shown
    assert f"{record.recorded_at:%Y-%m-%d}, after results" in shown


def test_an_acceptance_is_shown_and_a_test_without_costs_ignores_prices(changed):
    assert changed.check("costless", "design_changed").status == "pass"
    assert 'accept changed from none to {"log_gaps": "A holiday."}' in page(changed, "costless")
