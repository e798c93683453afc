"""Running a design's metrics over users who are already in the logs. Nothing is published."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta

from liftgate.decide.live.evidence import Look
from liftgate.design.calendar import day_of
from liftgate.design.fields import choices
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.metrics import MetricWindow
from liftgate.design.online import OnlineDesign
from liftgate.design.plan import plan_backtest
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.progress import Progress
from liftgate.warehouse.building import analysis_ids, summarising
from liftgate.warehouse.marts import read_evidence
from liftgate.warehouse.publishing.reader import newest_day
from liftgate.warehouse.requirements import require_design_columns
from liftgate.warehouse.samples import UserSample, exposure_span_us, newest_row_us, read_sample
from liftgate.warehouse.working import Connection
from liftgate.workflows.run import Run, locked_run

HISTORY = "history"


@dataclass(frozen=True)
class Backtest:
    name: str
    design: OnlineDesign
    look: Look
    """The final day of the backtest, whose users are all in arm 0."""
    source: str
    samples: dict[MetricWindow, UserSample]


def run_backtests(folder: Folder, name: str | None, source: str | None, progress: Progress) -> list[Backtest]:
    """Of one design, or of all."""
    with locked_run(folder, newest_day(folder) or datetime.now(UTC).date(), progress) as run:
        project = run.project
        names = [name] if name else list(project.online)
        if not names:
            raise LiftgateError("The project has no online design whose metrics to test.")
        designs = {test: project.design(test, OnlineDesign) for test in names}
        for log in LOG_COLUMNS:
            run.ingest(log)
        with run.engine.connect() as connection:
            for test in names:
                require_design_columns(connection, project, test)
            periods = {test: _period(connection, run, test, source) for test in names}
        planned = {test: plan_backtest(project, test, *period) for test, period in periods.items()}
        run.plan = replace(run.plan, experiments=[*run.plan.experiments, *planned.values()])
        run.build()
        backtests = []
        with run.engine.connect() as connection:
            run.engine.require_views(connection)
            evidence = read_evidence(run.engine, connection, run.plan)
            summaries = summarising(run.engine, connection, run.plan)
            for test, experiment in planned.items():
                first, last, logged_as = periods[test]
                whose = f"the users of {logged_as or 'any experiment or none'} from {first} to {last}"
                look = Look(experiment.design, evidence[experiment.name], experiment.days[-1])
                if look.users(0) < 2 * len(designs[test].arms):
                    raise LiftgateError(f"{test}: {whose} are too few ({look.users(0)}). Name others with --from.")
                ids = analysis_ids(connection, run.plan)[experiment.name]
                samples = {window: read_sample(summaries.newest_ratios(id_)) for window, id_ in ids.items()}
                backtests.append(Backtest(test, designs[test], look, whose, samples))
        return backtests


def _period(connection: Connection, run: Run, name: str, source: str | None) -> tuple[date, date, str | None]:
    """The first and the last day of sessions, and the experiment whose exposures to take, if only one's."""
    designs = run.project.online
    design = designs[name]
    calendar, zone = design.calendar, design.calendar.zone
    now_us = calendar.ends_us(calendar.yesterday(run.now))
    if source not in (None, HISTORY, *designs):
        raise LiftgateError(f"--from {source}: is no experiment. {choices(source or '', [HISTORY, *designs])}")

    def whole_days(logged_as: str | None, since_us: int, until_us: int) -> tuple[date, date] | None:
        if not (span := exposure_span_us(run.engine, logged_as, since_us, min(until_us, now_us))):
            return None
        first, last = (day_of(instant_us, zone) for instant_us in span)
        # Sessions whose window the logs do not cover would seem to have had no outcome.
        for known_us in (calendar.ends_us(day_of(newest_row_us(connection, now_us), zone)), now_us):
            if (closed := day_of(known_us - calendar.window_us, zone) - timedelta(1)) >= first:
                return first, min(last, closed)
        return None

    periods: list[tuple[date, date, str | None]] = []
    longest = timedelta(calendar.days - 1)
    if source != HISTORY or source in designs:
        other = designs[source or name]
        if days := whole_days(other.logged_as, calendar.starts_us(other.start), calendar.ends_us(other.end)):
            periods.append((days[0], min(days[1], days[0] + longest), other.logged_as))
    if source in (None, HISTORY) and (days := whole_days(None, 0, now_us)):
        periods.append((max(days[0], days[1] - longest), days[1], None))
    if periods:
        return max(periods, key=lambda period: period[1] - period[0])
    raise LiftgateError(
        f"{source or name}: no session in the logs has had its whole outcome window yet. "
        "Add earlier logs, or size from a known rate with `liftgate size --baseline RATE --effect CHANGE`."
    )
