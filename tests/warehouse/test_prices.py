"""What a model call costs, worked out by hand, and how amounts are shown."""

import html
from datetime import date

import pytest

from helpers.golden_sets import GoldenSet
from helpers.projects import Project
from helpers.scenarios import ARMS, COST, PRICES, SPEND, Scenario
from liftgate.decide.registration import registered
from liftgate.design.costs import cost_of
from liftgate.design.metrics import Metric
from liftgate.design.project import load_project

LIST = PRICES | {
    "big": [
        {"from": date(2026, 3, 3), "above_input_tokens": 2000, "input": 4, "output": 15},
        {"input": 3, "cached_input": 0.3, "cache_write": 6, "output": 15},
        {"from": date(2026, 3, 3), "input": 2, "output": 10},
    ],
    "big-2025-01-01": {"input": 10, "output": 10},
    "later": {"from": date(2026, 3, 3), "input": 1, "output": 1},
    "*": {"input": 1, "output": 2},
}
ZEROS = {"input_tokens": 0, "output_tokens": 0}
# The hour of a call with 1,000 input and 100 output tokens, how it differs, and its cost in millionths of a USD.
CALLS = {
    "plain": (1, {}, 4500),
    "cache": (1, {"cached_tokens": 200, "cache_write_tokens": 700}, 300 + 60 + 4200 + 1500),
    "cache_without_a_price": (25, {"cached_tokens": 200, "cache_write_tokens": 700}, 3000),
    "eve_of_a_new_price": (23.999, {}, 4500),
    "first_instant_of_a_new_price": (24, {}, 3000),
    "long_before_that_costs_more": (1, {"input_tokens": 2001}, 7503),
    "just_not_long": (25, {"input_tokens": 2000}, 5000),
    "long": (25, {"input_tokens": 2001}, 9504),
    "dated": (1, {"model_version": "big-2026-01-15"}, 4500),
    "dated_without_dashes": (1, {"model_version": "big-20260115"}, 4500),
    "dated_as_on_vertex": (1, {"model_version": "big@20260115"}, 4500),
    "dated_with_its_own_price": (1, {"model_version": "big-2025-01-01"}, 11000),
    "another_model_with_that_prefix": (1, {"model_version": "big-mini-2026-01-15"}, 1200),
    "no_model": (1, {"model_version": None}, 1200),
    "before_its_first_price": (1, {"model_version": "later"}, None),
    "no_output": (1, {"output_tokens": 0}, 3000),
    "answer_from_a_cache": (1, ZEROS | {"model_version": None}, 0),
    "failed": (1, ZEROS | {"status": "error"}, 0),
    "zeros_with_a_cost": (1, ZEROS | {"cost_usd": 0.5}, 500_000),
    "logged_as_free": (1, {"cost_usd": 0.0}, 0),
}
# How the treatment's calls differ from the control's.
TREATMENTS = {
    "zeros": ZEROS,
    "zero_input": {"input_tokens": 0},
    "zeros_priced_by_a_gateway": ZEROS | {"cost_usd": 0.0},
    "cached_answers": ZEROS | {"model_version": None},
    "guessed": {"model_version": "mystery"},
    "guess_not_needed": {"model_version": "mystery", "cost_usd": 0.1},
}
# One call in four of the treatment's is cut off, and the others are cheaper than the control's.
CUT_OFF = {
    "unfinished": {"status": "unfinished", "model_version": None, "input_tokens": None, "output_tokens": None},
    "unfinished_stream": {"status": "Unfinished", "input_tokens": 10, "output_tokens": 1},
    "refused": {"status": "error", "model_version": None, "input_tokens": None, "output_tokens": None},
}
UNKNOWN = ["zeros", "zero_input", "zeros_priced_by_a_gateway"]


@pytest.fixture(scope="module")
def priced(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("prices"))
    s = Scenario("calls")
    s.design(COST, days=2)
    for name, (hours, columns, _) in CALLS.items():
        s.call(s.turn(name, "control", hours, latency_ms=None), hours, **{"model_version": "big"} | columns)
    scenarios = [s]
    for name, columns in TREATMENTS.items():
        live, golden = Scenario(name), GoldenSet(f"golden_{name}")
        live.design(COST, same_model=False)
        golden.design(primary="cost_per_trial", guardrails=None)
        for number in range(40):
            call = {"input_tokens": 1000 + number} | (columns if number % 2 else {})
            live.turn(number, ARMS[number % 2], call=call)
            golden.call(golden.trial(("v1", "v2")[number % 2], number // 2), 1, **call)
        scenarios += [live, golden]
    for name, columns in CUT_OFF.items():
        live, golden = Scenario(name), GoldenSet(f"golden_{name}")
        live.design(COST, same_model=False)
        golden.design(primary="cost_per_trial", guardrails=None)
        for number in range(80):
            call = {"input_tokens": (500 if number % 2 else 1000) + number}
            turn = live.turn(number, ARMS[number % 2], call=call)
            trial = golden.trial(("v1", "v2")[number % 2], number // 2)
            golden.call(trial, 1, **call)
            if number % 8 == 1:
                live.call(turn, 1, **columns)
                golden.call(trial, 2, **columns)
        scenarios += [live, golden]
    shop = Scenario("shop")
    shop.design(SPEND | {"symbol": "<EUR>", "description": "Before refunds."})
    shop.purchases(control=[1.0, 2.0, 3.0] * 9, treatment=[4.0, 5.0, 6.0] * 9)
    for scenario in (*scenarios, shop):
        scenario.write(project, prices=LIST)
    return project.run()


def cost_metric(project, kind, name):
    return project.metric(name, "m") if kind == "live" else project.metric(f"golden_{name}", "cost_per_trial")


def usd(millionths):
    return millionths and pytest.approx(millionths / 1e6)


@pytest.mark.parametrize("name", CALLS)
def test_a_call_pays_its_price(priced, name):
    (row,) = priced.rows("user_sums", user_id=f"calls-{name}")
    assert row.cost_usd == usd(CALLS[name][2])


@pytest.mark.parametrize("name", CALLS)
def test_a_budget_charges_the_same(priced, name):
    hours, columns, millionths = CALLS[name]
    call = {"ts": Scenario(name).at(hours), "model_version": "big", "input_tokens": 1000, "output_tokens": 100}
    known = None if name in ("no_output", "logged_as_free") else millionths
    assert cost_of(load_project(priced.folder).settings, call | columns) == usd(known)


@pytest.mark.parametrize("kind", ["live", "golden"])
@pytest.mark.parametrize("name", UNKNOWN)
def test_zero_tokens_from_a_model_leave_the_cost_unknown(priced, kind, name):
    row = cost_metric(priced, kind, name)
    assert row.diff is None
    assert "logs 0 for its tokens" in row.note


@pytest.mark.parametrize("kind", ["live", "golden"])
@pytest.mark.parametrize("name", CUT_OFF)
def test_a_saving_does_not_ship_while_calls_are_unfinished(priced, kind, name):
    is_known = name == "refused"
    assert (cost_metric(priced, kind, name).diff is not None) == is_known
    assert (priced.decision(name if kind == "live" else f"golden_{name}").decision == "ship") == is_known
    assert (cost_of(load_project(priced.folder).settings, CUT_OFF[name]) is not None) == is_known


@pytest.mark.parametrize("kind", ["live", "golden"])
def test_answers_from_a_cache_are_free(priced, kind):
    assert cost_metric(priced, kind, "cached_answers").treatment_value == 0


@pytest.mark.parametrize("kind", ["live", "golden"])
def test_the_note_names_the_models_whose_price_is_a_guess(priced, kind):
    assert 'The price of "*" was used for mystery.' in cost_metric(priced, kind, "guessed").note
    assert "mystery" not in (cost_metric(priced, kind, "guess_not_needed").note or "")


# The control's value and the change, as they should be shown.
SHOWN = {
    "cached_answers": ("0.000556 USD", "-0.000556 USD"),
    "golden_cached_answers": ("0.000556 USD", "-0.000556 USD"),
    "shop": ("2.00 <EUR>", "+3.00 <EUR>"),
}


@pytest.mark.parametrize("name", SHOWN)
def test_amounts_have_their_symbol_in_the_reason_the_page_and_markdown(priced, name):
    texts = {
        "reason": priced.decision(name).reason,
        "page": html.unescape((priced.folder.reports / f"{name}.html").read_text()),
        "markdown": priced.command("report", name, "--markdown").out.replace("\\", ""),
    }
    assert [(place, amount) for place, text in texts.items() for amount in SHOWN[name] if amount not in text] == []


@pytest.mark.parametrize(
    ("name", "symbol"), [("cached_answers", "USD"), ("golden_cached_answers", "USD"), ("shop", "<EUR>")]
)
def test_the_terminals_table_has_the_symbol(priced, name, symbol):
    assert f" {symbol} (" in priced.command("gate", name).out.splitlines()[2]


def test_a_symbol_and_a_description_are_published_beside_the_unit(priced):
    (row,) = priced.rows("metrics", experiment="shop")
    assert (row.unit, row.symbol, row.description) == ("number", "<EUR>", "Before refunds.")
    assert "Before refunds." in (priced.folder.reports / "shop.html").read_text()


def test_a_symbol_and_a_description_are_no_change_of_the_design(priced):
    design = load_project(priced.folder).online["shop"]
    plain = design.model_copy(update={"metrics": {"m": Metric.model_validate(SPEND)}})
    assert registered(plain) == registered(design)
