"""`explain --themes`: what the conversations of one arm show more often than the control's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from liftgate.decide.live.themes import as_driver, confirmed
from liftgate.decide.wording import counted
from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.evals.budget import BudgetSpent
from liftgate.evals.session import complete
from liftgate.evals.themes import ThemeJudge
from liftgate.logs.records import ThemeRecord, append_records
from liftgate.progress import Progress
from liftgate.tables.drivers import Driver
from liftgate.warehouse.questions.conversations import blind, first_sessions, read_conversations
from liftgate.warehouse.transcripts import SessionTranscripts, as_lines
from liftgate.workflows.judging import no_transcripts, taking_turns
from liftgate.workflows.questions import asking, require_estimates

READINGS, READ_AT_ONCE = 2, 8
"""A proposal reads this many conversations of each arm."""
LONGEST_READ = 1_500
EXAMPLES = 3


class Read(NamedTuple):
    ids: dict[str, Any]
    text: str


@dataclass
class Themes:
    rows: list[tuple[Driver, list[dict[str, Any]]]] = field(default_factory=list)
    """Each confirmed theme, with the ids of some sessions that show it."""
    summary: str = ""
    warnings: list[str] = field(default_factory=list)


def find_themes(folder: Folder, name: str, sample: int, max_cost: float | None, progress: Progress) -> Themes:
    """`sample` is the most conversations of each arm to grade."""
    if load_project(folder).is_production(name):
        raise LiftgateError("--themes compares the arms of a live test, and production has none. Leave it out.")
    require_estimates(folder, name)
    with taking_turns(folder, progress):
        with asking(folder, name, progress) as asked:
            design = asked.experiment.design
            judge = ThemeJudge(asked.run.project, design, progress, max_cost)
            sessions = SessionTranscripts(asked.graded)
            sizes = READINGS * READ_AT_ONCE, sample
            halves = [
                [_half(sessions, arm, half, size) for arm in range(len(design.arms))] for half, size in enumerate(sizes)
            ]
        if not all(chain(*halves)):
            raise LiftgateError(no_transcripts(name))
        search = _Search(judge, name, design.arm_names, design.alpha / len(design.treatments), halves[0], halves[1])
        complete(judge, search.run)
        # A search that was cut short, and found nothing, is no reason to drop what an earlier one confirmed.
        if search.records or not search.found.warnings:
            append_records(folder, search.records or [ThemeRecord(search.now, name, design.control)])
    tally, found = judge.tally, search.found
    found.summary = (
        f"The model proposed {counted(search.proposed, 'theme')} on half of the users. It gave "
        f"{counted(tally.runs, 'grade')} on the other half{tally.cost_clause}, "
        f"which confirm {len(found.rows) or 'none'}."
    )
    for error, _ in tally.errors.most_common(1):
        found.warnings.append(f"The model gave no answer {counted(tally.errors.total(), 'time')}. Most often: {error}")
    return found


def _half(sessions: SessionTranscripts, arm_index: int, half: int, size: int) -> list[Read]:
    """Return a random session of each of some units. One for each unit keeps the grades independent."""
    traffic = sessions.traffic
    query = f"""
        select of_test.user_key, session_key, md5('themes' || user_id) as draw
        from {sessions.of_test} join ({traffic.members()}) as members using (unit_key)
        where arm_index = {arm_index} and (md5('halves' || user_id) < '8') = {bool(half)}
        qualify row_number() over (partition by unit_key order by invocation_key) = 1"""
    found = read_conversations(traffic, first_sessions(traffic, query, "draw", size))
    ids = ("user_id", "session_id", "arm")
    return [Read({key: whole[key] for key in ids}, as_lines(steps)) for whole in found if (steps := blind(whole))]


@dataclass
class _Search:
    judge: ThemeJudge
    name: str
    arms: Sequence[str]
    alpha: float
    proposing: list[list[Read]]
    confirming: list[list[Read]]
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    found: Themes = field(default_factory=Themes)
    records: list[ThemeRecord] = field(default_factory=list)
    proposed: int = 0

    async def run(self) -> None:
        for arm_index in range(1, len(self.arms)):
            try:
                await self._compare(arm_index)
            except BudgetSpent as spent:
                if arm_index == 1:
                    raise
                self.found.warnings.append(f"{spent} No themes were sought for {self.arms[arm_index]}.")

    async def _compare(self, arm_index: int) -> None:
        control, treatment = ([read.text[:LONGEST_READ] for read in self.proposing[arm]] for arm in (0, arm_index))
        readings = [(control[at::READINGS], treatment[at::READINGS]) for at in range(READINGS)]
        themes = await self.judge.propose([pair for pair in readings if all(pair)])
        self.proposed += len(themes)
        # The arms take turns, so that a budget which ends the grading has served both alike.
        in_turn = chain(*zip_longest(self.confirming[0], self.confirming[arm_index]))
        due, shown = [(read, theme) for read in in_turn if read for theme in themes], dict[int, bool]()
        try:
            await self.judge.grade_themes([(read.text, theme) for read, theme in due], shown)
        except BudgetSpent as spent:
            self.found.warnings.append(f"{spent} Fewer conversations were graded, so only larger themes can show.")
        for theme in themes:
            grades = [(due[place][0].ids, shown[place]) for place in sorted(shown) if due[place][1] == theme]
            pair = self.arms[0], self.arms[arm_index]
            by_arm = [[is_shown for ids, is_shown in grades if ids["arm"] == arm] for arm in pair]
            if record := confirmed(self.now, self.name, pair[1], theme, by_arm, self.alpha, len(themes)):
                commoner = pair[record.treatment_share > record.control_share]
                examples = [ids for ids, is_shown in grades if is_shown and ids["arm"] == commoner]
                self.records.append(record)
                self.found.rows.append((as_driver(record), examples[:EXAMPLES]))
