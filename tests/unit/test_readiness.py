"""Which evidence counts for a version, and the next step that follows."""

from datetime import UTC, date, datetime
from types import SimpleNamespace

import pytest

from liftgate.analysis.variants import Variants
from liftgate.decide.readiness import Standing, VariantEvidence, VariantStatus
from liftgate.design.project import load_project
from liftgate.design.variants import Variant
from liftgate.logs.versions import Proposal, Registry, VariantEvent

ALL = ("live", "golden_set", "shadow")
PROPOSAL = Proposal(4, "g", "default", "v2", "d", "a", "")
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
    row = Standing("default", "v2", "d", "CANDIDATE", True, evidence, PROPOSAL, "v1", required).row()
    assert (row.missing, step in row.next_step) == (missing, True), row.next_step


@pytest.mark.parametrize(
    ("control", "day", "counts"), [("v2", 1, True), ("v1", 9, False), (None, 4, False), (None, 5, True)]
)
def test_a_win_over_a_version_that_is_no_longer_active_does_not_count(project, control, day, counts):
    one, two, _ = (Variant(name, {"prompt": name}) for name in ("v1", "v2", "v3"))
    for name in ("v1", "v2", "v3"):
        project.write(f"variants/{name}.yaml", {"prompt": name})
    project.write("experiments/g.yaml", {"kind": "offline", "arms": ["v1"], "min_pass_rate": 0.5})
    now = datetime(2026, 3, 5, tzinfo=UTC)
    steps = [("snapshot", one, None), ("snapshot", two, None), ("adopt", one, None), ("approve", two, one.digest)]
    registry = Registry([VariantEvent(now, "", word, "default", v.name, v.digest, None, was) for word, v, was in steps])
    served = {"treatment": "v3"} | ({"control": control} if control else {})
    design = SimpleNamespace(
        kind="online", variants=served, control="control", treatments=["treatment"], start=now.date()
    )
    live = SimpleNamespace(name="t", design=design, evidence=SimpleNamespace(enrolments=[1]), looks=[1])
    decision = SimpleNamespace(experiment="t", arm="treatment", as_of=date(2026, 3, day), decision="ship", reason="")
    results = SimpleNamespace(decisions=[decision], online=[live], offline=[])
    rows = Variants(load_project(project.folder), results, registry, [], now).rows()
    (status,) = [row for row in rows if isinstance(row, VariantStatus) and row.variant == "v3"]
    assert status.live == ("ship" if counts else "missing")
