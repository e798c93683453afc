"""The promises of docs/running.md, for each recorded release. A failure here is a break: keep the record."""

import json
import shutil
import sys
from copy import deepcopy
from pathlib import Path

import duckdb
import pytest

from liftgate import active_variant
from releases.judged import TURNS, scripted_model, texts_judged
from releases.public import liftgate, output_of, query
from releases.results import differences, gate_codes, served
from releases.surface import Surface, add_signature, breaks, documented, surface_of

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
# It stored no canary, archive or transcript, and not which code its trials ran.
FORMAT_1 = "f1a9860"


def test_all_of_the_public_surface_is_offered(release):
    assert breaks(release.surface, surface_of(release.project, DOCS)) == []


def test_gate_has_the_same_exit_codes_after_a_run(release):
    assert set(release.gate_codes.values()) == {0, 1, 2, 3, 4}
    assert gate_codes(release.project) == release.gate_codes


def test_histories_digests_decisions_and_figures_are_the_same(release):
    assert all(release.tables.values())
    found = {table: differences(table, rows, release.tables_today[table]) for table, rows in release.tables.items()}
    assert {table: rows for table, rows in found.items() if rows} == {}


def test_every_archived_row_is_published(release):
    for file in release.kept.glob("project/logs/archive/*/*.parquet"):
        # The row of `experiments` is made from the design.
        if file.stem != "experiments" and (rows := query(release.project, f"from read_parquet('{file}')")):
            # Format 2 stored a check that did not run as `pass`.
            rows = [row | {"status": "skipped"} if row.get("was_checked") is False else row for row in rows]
            today = query(release.project, f"from {file.stem} where experiment = '{file.parent.name}'")
            assert differences(file.stem, rows, today) == []


def test_no_design_counts_as_changed(release):
    checks = query(release.project, "from health_checks where check_name = 'design_changed'")
    assert checks
    assert [check["detail"] for check in checks if check["status"] in ("warn", "hold", "fail")] == []


def test_no_stored_row_is_unusable(release):
    assert query(release.project, "from data_quality") == []


def test_a_service_gets_the_same_before_the_first_run_and_after_it(release, tmp_path):
    for project in (shutil.copytree(release.kept / "project", tmp_path / "before"), release.project):
        assert active_variant(project) == release.active_variant
        if release.kept.name != FORMAT_1:
            assert served(project) == release.served


def test_a_run_rewrites_no_stored_file(release):
    kept = release.kept / "project"
    names = [path.relative_to(kept) for path in kept.rglob("*") if path.is_file() and path.name != "serving.json"]
    assert [name for name in names if (release.project / name).read_bytes() != (kept / name).read_bytes()] == []


def stored_trials(project, experiment):
    with duckdb.connect() as connection:
        sql = "select count(*) from read_parquet(?, union_by_name = true) where experiment = ?"
        return connection.execute(sql, [str(project / "logs/trials/**/*.parquet"), experiment]).fetchone()[0]


def test_work_goes_on_from_what_is_stored(release, tmp_path, monkeypatch):
    """These share a test, because each command that finds a new log file builds the models."""
    copy = shutil.copytree(release.project, tmp_path / "project")
    monkeypatch.chdir(copy)
    # Another test's module of this name would be taken for the project's agent.
    monkeypatch.delitem(sys.modules, "agent", raising=False)
    late = {"ts": "2026-03-10T12:00:00Z", "experiment": "lookup_live", "arm": "control"}
    users = (release.forgotten_user, "newcomer")
    (copy / "logs/exposures/late.jsonl").write_text("".join(json.dumps(late | {"user_id": u}) + "\n" for u in users))

    output_of("eval", "lookup_golden")
    output_of("shadow", "lookup_shadow", "requests.jsonl")
    assert query(copy, f"select user_id from user_sums where user_id in {users}") == [{"user_id": "newcomer"}]
    assert stored_trials(copy, "lookup_shadow") == stored_trials(release.project, "lookup_shadow")
    # Trials that ran again replace the stored ones, and do not count beside them.
    counted = "select arm, cases, trials, pass_rate from arm_results where experiment = 'lookup_golden' order by arm"
    assert differences("arm_results", query(release.project, counted), query(copy, counted)) == []
    if release.kept.name == FORMAT_1:
        return

    assert stored_trials(copy, "lookup_golden") == stored_trials(release.project, "lookup_golden")
    with scripted_model() as server:
        assert liftgate("eval", "sums").code == release.gate_codes["sums"]
        assert server.requests == []
        output_of("judge", "replies", "--sample", TURNS)
    assert texts_judged(server) == release.ungraded_texts


def signature(function):
    surface = Surface()
    add_signature(surface, "f", function)
    return surface.as_json()


@pytest.mark.parametrize(
    ("today", "broken"),
    [
        (lambda user, salt="s", more=1, *, further=2: None, []),
        (lambda user=None, salt="s": None, []),
        (lambda user, salt="s", *, more: None, ["f now requires: more"]),
        (lambda user, more=1, salt="s": None, ["f no longer offers: salt at position 1"]),
        (lambda user, salt="t": None, []),
        (lambda user, salt: None, ["f now requires: salt"]),
        (lambda user, /, salt="s": None, ["f no longer offers: user by keyword"]),
    ],
)
def test_an_addition_passes_and_a_break_is_named(today, broken):
    assert breaks(signature(lambda user, salt="s": None), signature(today)) == broken


def test_only_what_the_user_docs_show_is_pinned(tmp_path):
    (tmp_path / "README.md").write_text("Call `f(user)`, with a pinch of salt.")
    (docs := tmp_path / "docs").mkdir()
    (docs / "architecture.md").write_text("Inside, `f` has a `salt`.")
    surface = documented(signature(lambda user, salt="s": None), docs)
    assert surface["offers"] == {"f": ["user at position 0", "user by keyword"]}


def test_a_history_may_gain_rows_and_columns_but_lose_none(release):
    rows = release.tables["decision_history"]
    grown = [row | {"new_column": 1} for row in (*rows, rows[0] | {"decision": "another"})]
    assert differences("decision_history", rows, grown) == []
    assert len(differences("decision_history", rows, grown[1:])) == 1


def test_a_changed_figure_or_a_lost_row_is_named(release):
    rows = release.tables["decisions"]
    assert differences("decisions", rows, [row | {"new_column": 1} for row in reversed(rows)]) == []
    assert len(differences("decisions", rows, rows[1:])) == 1
    changed = deepcopy(rows)
    next(row for row in changed if row["diff"])["diff"] *= 1.001
    assert len(differences("decisions", rows, changed)) == 2
