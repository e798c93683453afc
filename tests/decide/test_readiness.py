"""Which evidence counts for a version, and the next step that follows."""

from dataclasses import replace
from datetime import UTC, date, datetime
from types import SimpleNamespace

import pytest

from helpers.scenarios import Scenario
from liftgate.decide.readiness import Standing, VariantEvidence, VariantStatus
from liftgate.design.project import load_project
from liftgate.design.variants import Variant
from liftgate.logs.versions import Proposal, Registry, VariantEvent, Version
from liftgate.tables.results import Decision
from liftgate.workflows.variants import Variants

ALL = ("live", "golden_set", "shadow")
PROPOSAL = Proposal(4, "g", "default", "v2", "d", "a", "")
ACTIVE = Version("default", "v1", "a", "ACTIVE", datetime.now(UTC), "{}")
PASSED = [("golden_set", "ship"), ("shadow", "ship")]


@pytest.mark.parametrize(
    ("results", "required", "missing", "step"),
    [
        ([], ALL, "golden_set, shadow, live", "`arms: [v1, v2]`"),
        (PASSED[:1], (), "shadow, live", "Or accept it as it is"),
        (PASSED[:1], ("live",), "live", "Test it live"),
        (PASSED[:1], ("golden_set",), None, "`liftgate approve 4"),
        ([*PASSED, ("live", "collecting")], ALL, "live", "Wait for"),
        ([*PASSED, ("live", "invalid")], ALL, "live", "which is invalid"),
        ([*PASSED, ("live", "invalid"), ("live", "ship")], ALL, None, "Approve it"),
        ([*PASSED, ("live", "ship"), ("live", "reject")], ALL, "live", "`liftgate decline 4"),
        ([*PASSED, ("live", "reject")], ("shadow",), None, "rejects it"),
    ],
)
def test_what_is_missing_and_the_next_step(results, required, missing, step):
    evidence = [VariantEvidence("v2", "d", stage, "e", "v2", "v1", None, word, "", None) for stage, word in results]
    row = Standing("default", "v2", "d", "CANDIDATE", True, evidence, PROPOSAL, ACTIVE, True, required).row()
    assert row.missing == missing, row.next_step
    assert step in row.next_step, row.next_step


def test_the_step_to_approve_points_to_the_warnings():
    evidence = [VariantEvidence("v2", "d", "golden_set", "e", "v2", "v1", None, "ship", "", None, "No answer.")]
    row = Standing("default", "v2", "d", "CANDIDATE", True, evidence, PROPOSAL, ACTIVE, True, ("golden_set",)).row()
    assert row.next_step == "Approve it: `liftgate approve 4 --by NAME`. First read the warnings of e."


def test_steps_for_an_edited_baseline_and_a_declined_variant():
    standing = Standing("default", "v1", "d", "CANDIDATE", True, [], None, ACTIVE, False, ())
    assert "save this one under a new name" in standing.row().next_step
    declined = replace(standing, proposal=replace(PROPOSAL, status="declined", person="the owner"))
    assert declined.row().proposal is None
    assert "the owner declined it" in declined.row().next_step


def live_test(project, served, day=9, name="t", records=()):
    """A test that ships, after v2 replaced v1 on 5 March. Returns each variant's live result, and the new records."""
    for variant in ("v1", "v2", "v3", "v4"):
        if not project.folder.variant(variant).exists():
            project.write(f"variants/{variant}.yaml", {"prompt": variant})
    s = Scenario("t")
    s.design(name=name, logged_as="t", variants=served)
    loaded = load_project(s.write(project).folder)
    one, two = (Variant(variant, {"prompt": variant}) for variant in ("v1", "v2"))
    now = datetime(2026, 3, 5, tzinfo=UTC)
    steps = [("snapshot", one, None), ("snapshot", two, None), ("adopt", one, None), ("approve", two, one.digest)]
    registry = Registry([VariantEvent(now, "", word, "default", v.name, v.digest, None, was) for word, v, was in steps])
    decision = SimpleNamespace(experiment=name, arm="treatment", as_of=date(2026, 3, day), decision="ship", reason="")
    arms = [SimpleNamespace(experiment=name, arm="control", has_results=True)]
    results = SimpleNamespace(newest=lambda kind: [decision] * (kind is Decision), rows=lambda _: arms)
    variants = Variants(loaded, results, registry, records, now)
    current = [row for row in variants.rows() if isinstance(row, VariantStatus) and row.is_current]
    return [row.variant for row in current if row.live == "ship"], variants.newly_served


@pytest.mark.parametrize(
    ("control", "day", "counts"),
    [("v2", 1, True), ("v1", 9, False), ("typo", 9, False), (None, 4, False), (None, 5, True)],
)
def test_only_a_win_over_the_active_version_counts(project, control, day, counts):
    served = {"treatment": "v3"} | ({"control": control} if control else {})
    assert live_test(project, served, day)[0] == ["v3"] * counts


def test_no_edit_of_a_design_or_a_file_moves_a_live_result(project):
    shipped, records = live_test(project, {"treatment": "v3"})
    assert shipped == live_test(project, {"treatment": records[0].digest}, records=records)[0] == ["v3"]
    for other in ("v4", Variant("v4", {"prompt": "v4"}).digest):
        assert live_test(project, {"treatment": other}, records=records) == ([], [])
    project.write("variants/v3.yaml", {"prompt": "edited"})
    assert live_test(project, {"treatment": "v3"}, name="renamed", records=records) == ([], [])
