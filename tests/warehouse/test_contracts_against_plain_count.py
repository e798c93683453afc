"""Contracts and relations on seeded random logs, against plain Python. Late files give what a fresh run gives."""

import re
import shutil
from itertools import combinations

import pytest

from helpers.projects import Project, assert_same_tables
from helpers.random_contracts import CONTRACTS, DAYS, SOFT, random_turns
from helpers.scenarios import ARMS, PRICES, World
from liftgate.warehouse.engines.duck import DuckEngine

pytestmark = pytest.mark.slow

WORLD = World()
TURNS = {name: random_turns(WORLD.new(name), seed) for seed, name in enumerate(["first", "second", "third"])}
TABLES = ("decisions", "metric_results", "contract_results", "recorded_relations", "production_checks")


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The files of one day in the middle of the last test arrive in later runs."""
    project, late = Project(tmp_path_factory.mktemp("contracts") / "project"), {}
    s = WORLD.scenarios["third"]
    for log, day in (("tool_calls", 3), ("exposures", 3), ("transcripts", 2)):
        late[log] = [row for row in s.logs[log] if row["ts"].date() == s.day(day)]
        s.logs[log] = [row for row in s.logs[log] if row["ts"].date() != s.day(day)]
    for scenario in WORLD.scenarios.values():
        scenario.write(project)
    project.write("liftgate.yaml", {"prices": PRICES, "contracts": CONTRACTS})
    for logs in (("tool_calls", "exposures"), ("transcripts",)):
        project.run()
        for log in logs:
            project.write(f"logs/{log}/late.parquet", late[log])
    return project.run()


@pytest.mark.parametrize("name", TURNS)
def test_every_served_turn_is_checked(published, name):
    rows = published.rows("contract_results", experiment=name)
    assert len(rows) == 2 * len(CONTRACTS)
    for row in rows:
        own = [turn for turn in TURNS[name] if turn.arm == row.arm]
        counts = (
            sum(check(turn, row.contract) for turn in own) for check in (type(own[0]).breaks, type(own[0]).is_unchecked)
        )
        assert (row.trials, row.violations, row.unchecked) == (len(own), *counts), row
        assert row.violations


@pytest.mark.parametrize("name", TURNS)
def test_the_soft_rate_is_a_measure_of_counted_turns_clustered_by_user(published, name):
    rates, variance = [], 0
    for arm in ARMS:
        counted = [turn for turn in TURNS[name] if turn.arm == arm and turn.is_counted]
        users = {turn.user: [] for turn in counted}
        for turn in counted:
            users[turn.user] += [any(map(turn.breaks, SOFT))] * (turn.output is not None)
        total = sum(map(len, users.values()))
        rates.append(rate := sum(map(sum, users.values())) / total)
        squares = sum((sum(own) - rate * len(own)) ** 2 for own in users.values())
        variance += squares / total**2 * len(users) / (len(users) - 1)
    row = published.metric(name, "soft_violation_rate")
    assert [row.control_value, row.treatment_value] == pytest.approx(rates)
    assert row.raw_se == pytest.approx(variance**0.5, rel=0.1)
    assert row.diff != pytest.approx(row.raw_diff)
    assert published.rows("segment_results", experiment=name, metric="soft_violation_rate")


def _words(text):
    return re.findall(r"\w+", text.lower())


def _is_typo_of(one, other):
    return one == other or (len(one) >= 5 and (one[0], one[-1], sorted(one)) == (other[0], other[-1], sorted(other)))


def _is_related(relation, one, other):
    if relation == "repeat" or not _words(one):
        return relation == "repeat" and one == other
    if relation == "permutation":
        parts = [sorted(map(_words, re.split(r"[.!] ", text))) for text in (one, other)]
        return parts[0] == parts[1] and _words(one) != _words(other)
    return one != other and len(_words(one)) == len(_words(other)) and all(map(_is_typo_of, _words(one), _words(other)))


@pytest.mark.parametrize("name", TURNS)
def test_relations_match_a_comparison_of_every_pair(published, name):
    rows = published.rows("recorded_relations", experiment=name)
    assert len(rows) == 6
    for row in rows:
        own = [turn for turn in TURNS[name] if turn.arm == row.arm and turn.output]
        pairs = [(a, b) for a, b in combinations(own, 2) if _is_related(row.relation, a.input, b.input)]
        broken = sum(_words(a.output) != _words(b.output) for a, b in pairs)
        assert (row.transcripts, row.compared, row.pairs, row.broken_pairs) == (len(own), len(own), len(pairs), broken)
        assert 0 < broken < len(pairs)


def test_production_counts_the_turns_outside_any_test_too(published):
    s = WORLD.scenarios["third"]
    deleting = {row["invocation_id"] for row in s.logs["tool_calls"] if row["tool"] == "delete" and row["ts"] < s.at(0)}
    expected = len(deleting) + sum(turn.breaks("safe") for turn in TURNS["third"])
    (row,) = published.rows("production_checks", check_name="contracts.safe")
    assert (row.status, row.as_of) == ("warn", s.day(DAYS))
    assert f"the hard contract safe in {expected} of" in row.detail
    assert row.detail in (published.root / "reports/index.html").read_text()
    (soft,) = published.rows("production_checks", check_name="contracts.cheap")
    assert (soft.status, soft.value) == ("pass", pytest.approx(0.5, abs=0.1))


def test_the_report_has_the_counts_and_no_text(published):
    page = (published.root / "reports/first.html").read_text()
    assert all(part in page for part in ("safe (hard)", "hard_contracts", "Relations in recorded traffic"))
    assert "order 12" not in page
    assert b"order 12" not in published.folder.published.read_bytes()


def test_late_files_give_what_a_fresh_run_in_several_passes_gives(published, tmp_path, monkeypatch):
    monkeypatch.setattr(DuckEngine, "exposures_in_a_batch", 700)
    shutil.copytree(published.root, tmp_path / "fresh", ignore=shutil.ignore_patterns(".liftgate"))
    assert_same_tables(published.tables(TABLES), Project(tmp_path / "fresh").run().tables(TABLES))


def test_a_full_refresh_by_hand_keeps_the_outputs_of_earlier_days(published):
    models = ("fct_turn_checks", "turn_check_counts", "production_check_counts")
    before = published.tables(TABLES)
    assert published.command("dbt", "run", "--full-refresh", "-s", *models).code == 0
    published.write("liftgate.yaml", {"prices": PRICES, "contracts": CONTRACTS, "require_stages": ["live"]})
    assert_same_tables(published.run().tables(TABLES), before)


def test_size_and_aa_read_the_soft_rate(published):
    for command, *options in (("size", "--effect", "0.1"), ("aa",)):
        outcome = published.command(command, "third", *options)
        assert "soft_violation_rate" in outcome.out, outcome.err
