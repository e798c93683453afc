"""What must outlast the working state: a design's changes, and decisions as first published."""

import shutil

from helpers.projects import assert_same_tables
from helpers.scenarios import Scenario


def test_moving_the_end_needs_a_reason_and_the_first_decision_stays_on_record(project):
    s = Scenario("late")
    s.design()
    for day in range(9):
        s.clear_win(20, day)
    assert s.write(project).run().decision("late").decision == "inconclusive"

    s.design(days=8)
    shutil.rmtree(project.root / ".liftgate")
    held = s.write(project).run().decision("late")
    assert project.metric("late", "m").verdict == "better"
    assert held.decision == "inconclusive"
    assert project.check("late", "design_changed").status == "hold"
    assert "amended" in held.reason

    s.design(days=8, amended="The week was a holiday.")
    shipped = s.write(project).run().decision("late")
    assert shipped.decision == "ship"
    assert project.check("late", "design_changed").status == "warn"
    assert '"The week was a holiday."' in shipped.reason
    assert [row.decision for row in project.rows("decision_history", as_of=s.day(1))] == ["inconclusive", "collecting"]

    tables, history = project.tables(), project.rows("decision_history")
    shutil.rmtree(project.root / ".liftgate")
    project.folder.published.unlink()
    assert_same_tables(project.run().tables(), tables)
    assert project.rows("decision_history") == history
