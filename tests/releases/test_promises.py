"""The promises of docs/compatibility.md, for each recorded release. A failure here is a break: keep the record."""

import json
import shutil
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import duckdb
import pytest

from liftgate import active_variant
from releases.public import query
from releases.results import FIGURES, HISTORIES, differences, gate_codes
from releases.surface import Surface, add_signature, breaks, surface_of

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"


def test_all_of_the_public_surface_is_offered(release):
    assert breaks(release.surface, surface_of(release.project, DOCS)) == []


def test_gate_reads_the_file_that_the_release_published(release):
    assert release.codes_before_the_run == release.gate_codes


def test_gate_has_the_same_exit_codes_after_a_run(release):
    assert set(release.gate_codes.values()) == {0, 1, 2, 3, 4}
    assert gate_codes(release.project) == release.gate_codes


@pytest.mark.parametrize("table", [*HISTORIES, *FIGURES])
def test_histories_digests_decisions_and_figures_are_the_same(release, table):
    assert release.tables[table]
    assert differences(table, release.tables[table], release.tables_today[table]) == []


def test_no_design_counts_as_changed(release):
    checks = query(release.project, "from health_checks where check_name = 'design_changed'")
    assert checks
    assert [check["detail"] for check in checks if check["status"] in ("warn", "hold", "fail")] == []


def test_no_stored_row_is_unusable(release):
    assert query(release.project, "from data_quality") == []


def test_a_service_gets_the_approved_variant(release):
    assert active_variant(release.project) == release.active_variant


def test_a_run_rewrites_no_stored_file(release):
    kept = release.kept / "project"
    names = [path.relative_to(kept) for path in kept.rglob("*") if path.is_file()]
    assert [name for name in names if (release.project / name).read_bytes() != (kept / name).read_bytes()] == []


@pytest.fixture
def copy(release, tmp_path):
    return shutil.copytree(release.project, tmp_path / "project")


def stored_trials(project):
    with duckdb.connect() as connection:
        files = str(project / "logs/trials/**/*.parquet")
        return connection.execute("select count(*) from read_parquet(?, union_by_name = true)", [files]).fetchone()[0]


def test_nothing_stored_is_run_again_and_a_forgotten_user_stays_out(release, copy):
    before = stored_trials(copy)
    late = {"ts": "2026-03-10T12:00:00Z", "experiment": "lookup_live", "arm": "control"}
    users = (release.forgotten_user, "newcomer")
    (copy / "logs/exposures/late.jsonl").write_text("".join(json.dumps(late | {"user_id": u}) + "\n" for u in users))
    # In processes of their own, because they import the project's agent.
    for command in (["eval", "lookup_golden"], ["shadow", "lookup_shadow", "requests.jsonl"]):
        done = subprocess.run([sys.executable, "-m", "liftgate", *command], cwd=copy, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert stored_trials(copy) == before
    assert query(copy, f"select user_id from user_sums where user_id in {users}") == [{"user_id": "newcomer"}]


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
        (lambda user, salt="t": None, ["f no longer offers: salt defaults to 's'"]),
        (lambda user, /, salt="s": None, ["f no longer offers: user by keyword"]),
    ],
)
def test_an_addition_passes_and_a_break_is_named(today, broken):
    assert breaks(signature(lambda user, salt="s": None), signature(today)) == broken


def test_a_changed_figure_or_a_lost_row_is_named(release):
    rows = release.tables["decisions"]
    assert differences("decisions", rows, [row | {"new_column": 1} for row in reversed(rows)]) == []
    assert len(differences("decisions", rows, rows[1:])) == 1
    changed = deepcopy(rows)
    next(row for row in changed if row["diff"])["diff"] *= 1.001
    assert len(differences("decisions", rows, changed)) == 2
