"""Any metric of a live test, under any filter and in any segments, without a change to its design."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from liftgate.decide.live.evidence import Evidence, Look
from liftgate.decide.live.exploring import Explored, explored, with_q_values
from liftgate.design.calendar import days_between
from liftgate.design.metrics import Metric, MetricWindow
from liftgate.design.plan import Analysis, Experiment, plan_days, plan_production
from liftgate.design.production import ProductionDesign
from liftgate.design.project import Folder
from liftgate.design.typed_metrics import typed_metrics
from liftgate.errors import LiftgateError
from liftgate.progress import Progress
from liftgate.sql import literal
from liftgate.warehouse.marts import read_evidence
from liftgate.warehouse.measured_rows import nested
from liftgate.warehouse.questions.selection import Selection
from liftgate.warehouse.questions.splits import USERS_FIRST, Split, SplitCompiler
from liftgate.workflows.questions import Asked, asking, condition_of, require_estimates

GivenMetric = str | Mapping[str, Any]


@dataclass(frozen=True)
class Question:
    name: str
    metrics: Sequence[GivenMetric] = ()
    """Names or definitions. By default, all of the design's."""
    by: str | None = None
    where: str | None = None


def explore(folder: Folder, question: Question, progress: Progress) -> list[Explored]:
    require_estimates(folder, question.name)
    with asking(folder, question.name, progress) as asked:
        exploring, rows = _Exploring(asked, question), list[Explored]()
        progress("Exploring", "")
        for compiler, metrics in exploring.compilers():
            look = exploring.look(compiler.traffic.experiment)
            for label, fields in zip(compiler.labels, compiler.evidence(), strict=True):
                segment = replace(look, evidence=replace(look.evidence, **fields))
                for metric in metrics:
                    rows += explored(segment, metric, label, _caution(compiler, exploring.metrics[metric]))
        return with_q_values(sorted(rows, key=lambda row: list(exploring.metrics).index(row.metric)))


def explore_sql(folder: Folder, question: Question, progress: Progress) -> str:
    """Return a query for each arm's values, which runs on the working database."""
    require_estimates(folder, question.name)
    with asking(folder, question.name, progress) as asked:
        exploring, engine = _Exploring(asked, question), asked.run.engine
        queries = (nested(compiler.readable(list(exploring.design.metrics))) for compiler, _ in exploring.compilers())
        lines = ["/* Each arm's values, before any cap or correction of a judge. They are exploratory. */"]
        if engine.project.settings.engine == "duckdb":
            lines.append(f"attach {literal(str(engine.database.path))} as work (read_only);\nuse work;")
        selects = "\nunion all\n".join(f"select * from {query} as explored" for query in queries)
        return "\n".join([*lines, selects, "order by metric, segment nulls first, arm"])


def _caution(compiler: SplitCompiler, metric: Metric) -> str | None:
    if compiler.level == "rows" and any(measure.source not in compiler.joined for measure in metric.measures[1:]):
        return "Only its numerator is split, so this is a part of the whole value, and no rate of its own."
    if compiler.analysis.is_daily:
        calendar = compiler.analysis.scope.calendar
        period = f"from {calendar.start} to {calendar.date_of(compiler.traffic.last_day)}"
        return f"Production has one arm, so this is its value {period}, and the interval is that value's."
    if compiler.level == "users" and (not compiler.selection or compiler.selection.is_of_users):
        return None
    return "The arm may affect which rows these are, so this describes them and need not be an effect."


class _Exploring:
    def __init__(self, asked: Asked, question: Question) -> None:
        self.asked, self.question, run = asked, question, asked.run
        self.condition = condition_of(question.where) if question.where else None
        given = asked.experiment.design
        self.metrics = typed_metrics(question.metrics, given, run.project.settings) or given.metrics
        self.design = given.with_keys(metrics=given.metrics | self.metrics)
        if not self.metrics:
            raise LiftgateError("Name a metric with --metric, or add some under `metrics` in liftgate.yaml.")
        name, days = asked.experiment.name, asked.experiment.days
        if isinstance(self.design, ProductionDesign):
            planned = plan_production(run.project, self.design, days[-1])
        else:
            planned = plan_days(run.project, name, self.design, days, run.related.ramp_start(given))
        windows = dict.fromkeys(self.design.windows[name] for name in self.metrics)
        self.planned = {window: planned.by_window[window] for window in windows}
        self.built = {window: self._built(test, number) for number, (window, test) in enumerate(self.planned.items())}
        if added := [test for test in self.built.values() if test.name != name]:
            run.plan = replace(run.plan, experiments=[*run.plan.experiments, *added])
            run.require_passed(run.build())
        with run.engine.connect() as connection:
            names = {test.name for test in self.built.values()}
            self.evidence = read_evidence(run.engine, connection, run.plan, names)

    def _built(self, planned: Experiment, number: int) -> Experiment:
        """Return the design's own window if it has these sessions. Others are built, until the next run."""
        published = self.asked.experiment.by_window.get(planned.window)
        if published and published.analysis.scope == planned.analysis.scope:
            return published
        design, days = planned.design, planned.days
        if not published and not design.stopped and not planned.analysis.is_daily:
            yesterday = design.calendar.yesterday(self.asked.run.now)
            days = tuple(days_between(design.start, min(planned.analysis.scope.last_day, yesterday)))
        # No file's name has a slash, so no experiment has this one.
        name, analysis = f"explore/{number}", planned.analysis.of_metrics([len(design.metrics)])
        return replace(planned, name=name, analysis=analysis, days=days, others=())

    def look(self, built: Experiment) -> Look:
        evidence: Evidence = self.evidence[built.name].by_window[built.window]
        return Look(self.design, evidence, built.days[-1], given_window=built.window)

    def compilers(self) -> Iterator[tuple[SplitCompiler, list[str]]]:
        """Yield one for each window, whole and at each level at which its metrics are split."""
        for window, built in self.built.items():
            traffic = self.asked.traffic(built)
            selection = Selection(traffic, self.condition, (*USERS_FIRST, "transcripts")) if self.condition else None
            names = [name for name in self.metrics if self.design.windows[name] == window]
            whole = replace(SplitCompiler.of(traffic, self._analysis(window, names)), selection=selection)
            yield whole, names
            if not self.question.by:
                continue
            split, by_level = Split(traffic, self.question.by), defaultdict(list)
            for name in names:
                by_level[split.level_of(self.metrics[name].measures)].append(name)
            for level, metrics in by_level.items():
                analysis, joined = self._analysis(window, metrics), [split.source] if level == "rows" else []
                yield replace(whole, analysis=analysis, split=split, level=level, joined=joined), metrics

    def _analysis(self, window: MetricWindow, names: Sequence[str]) -> Analysis:
        return self.planned[window].analysis.of_metrics([self.design.metric_index(name) for name in names])
