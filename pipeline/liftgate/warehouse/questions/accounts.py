"""A metric's sums in each part and segment, from which `decide/live/drivers.py` finds why it moved."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from liftgate.decide.live.drivers import Accounts, Cell, Dimension, equals
from liftgate.design.log_columns import FACT_LOGS, column_key
from liftgate.design.measures import Measure
from liftgate.design.metrics import MetricWindow
from liftgate.design.plan import Experiment
from liftgate.stats.drivers import Sums
from liftgate.tables.drivers import NONE
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.measures import Compiler, Term, with_steps
from liftgate.warehouse.passes import Range
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.questions import dimensions
from liftgate.warehouse.questions.columns import MOST_VALUES
from liftgate.warehouse.questions.dimensions import Searched
from liftgate.warehouse.questions.traffic import QuestionCompiler, Traffic
from liftgate.warehouse.summaries.days import StaleDays
from liftgate.warehouse.summaries.looks import Look, Looks
from liftgate.warehouse.summaries.ratios import Ratios
from liftgate.warehouse.working import Connection

SESSION = "user_key, session_key"
VARIABLES = ("numerator", "denominator", "part")
PRODUCTS = {
    f"{one}_{other}": (row, at) for row, one in enumerate(VARIABLES) for at, other in enumerate(VARIABLES[: row + 1])
}


def _summands(part: str = "0e0") -> dict[str, str]:
    """Return what a unit adds to each of its `Sums`."""
    values = dict(zip(VARIABLES, ("numerator", "denominator", part), strict=True))
    products = {name: " * ".join(values[VARIABLES[at]] for at in place) for name, place in PRODUCTS.items()}
    return {"units": "1"} | values | products


def _sums_sql(part: str = "0e0") -> str:
    return ", ".join(f"sum({sql}) as {name}" for name, sql in _summands(part).items())


def _sums(row: dict[str, float]) -> Sums:
    products = np.zeros((3, 3))
    for name, place in PRODUCTS.items():
        products[place] = products[place[::-1]] = row[name]
    return Sums(int(row["units"]), np.array([row[name] for name in VARIABLES], float), products)


def _within(whole: Sums, own: Sums) -> Sums:
    """Return the sums of all of an arm's units, of which only some have the part."""
    is_of_part = np.array([0, 0, 1])
    products = np.where(np.add.outer(is_of_part, is_of_part), own.products, whole.products)
    return Sums(whole.units, np.where(is_of_part, own.totals, whole.totals), products)


def _spread(labels: Sequence[str], sums: Sequence[dict[str, str]], key: str, rows: str) -> str:
    """Return a query with a row for each `entry`, which has one of the labels and its sums, within each `key`.

    The rows are first added up by all labels at once, which leaves far fewer to repeat.
    """
    labelled = ", ".join(f"{label} as label_of_{at}" for at, label in enumerate(labels))
    inner = [f"label_of_{at} as label_{at}" for at, _ in enumerate(labels)]
    inner += [f"sum({sql}) as {name}_{at}" for at, own in enumerate(sums) for name, sql in own.items()]
    outer = [
        f"case entry {' '.join(f'when {at} then {name}_{at}' for at, _ in enumerate(labels))} end as {name}"
        for name in ("label", *sums[0])
    ]
    numbers = ", ".join(f"({at})" for at, _ in enumerate(labels))
    return f"""
        select {key}, entry, {", ".join(outer)}
        from (select {key}, {", ".join(inner)} from (select *, {labelled} from {rows}) as given group by all) as summed
        cross join (values {numbers}) as entries (entry)"""


class Accounting:
    """Of the metrics of one window, at its newest look."""

    def __init__(self, traffic: Traffic) -> None:
        self.traffic, self.analysis = traffic, traffic.experiment.analysis
        self.stored = Compiler(traffic.project, replace(self.analysis, dimension_positions=()), [traffic.analysis_id])

    @cached_property
    def _ratios(self) -> Ratios:
        id_, cutoff = self.traffic.analysis_id, self.traffic.experiment.last_cutoff
        looks = [Look(id_, cutoff, self.traffic.scope_id, True)]
        return Ratios(Looks(self.traffic.engine, self.stored, StaleDays([Range(id_, cutoff, None, cutoff)]), looks))

    @cached_property
    def _of_sessions(self) -> list[Searched]:
        return list(dimensions.of_sessions(self.traffic))

    @cached_property
    def _facts(self) -> list[str]:
        logged = (name for log in ("exposures", *FACT_LOGS) for name in self.traffic.further[log].with_few_values)
        return list({column_key(name): name for name in (*logged, *self.traffic.experiment.design.dimensions)}.values())

    def _capped(self, index: int) -> str:
        """Return a query for each unit's sums, and for the weights that a cap gives its rows."""
        columns = (
            f"({sql})::double as {name}, coalesce({sql} / nullif({self.stored.columns[part]}, 0), 1) as {name}_weight"
            for name, part, sql in zip(VARIABLES, self._ratios.parts[index], self._ratios.capped(index), strict=False)
        )
        return f"{self._ratios.units(self._ratios.looks)} select unit_key, arm_index, {', '.join(columns)} from units"

    def accounts(self, metric: str) -> Accounts:
        index = list(self.traffic.experiment.design.metrics).index(metric)
        if not (parts := self._ratios.parts.get(index)):
            return self._of_quantile(index)
        with self.traffic.engine.scratch("units", self._capped(index)) as units:
            search = _Search(self.traffic, units, index, parts[0], parts[1])
            return self._searched(search, [*search.rows(), *search.wait()])

    def _searched(self, search: "_Search", of_rows: Sequence[Dimension]) -> Accounts:
        found = *of_rows, *search.sessions(self._of_sessions), *search.segments(self._facts)
        return Accounts(search.arms, [one for one in found if len(one.cells) <= MOST_VALUES])

    def _of_quantile(self, index: int) -> Accounts:
        """It moves with the share of values above the control's. What one value consists of is known by its mean."""
        engine = self.traffic.engine
        ((share, counted),) = ((share, measure) for own, share, measure in self.analysis.quantiles if own == index)
        values = f"""fct_values
            where analysis_id = {self.traffic.analysis_id} and measure = '{self.stored.columns[counted]}'
                and day <= {self.traffic.experiment.last_cutoff}"""
        (row,) = engine.rows(
            f"select percentile_disc({share}) within group (order by value) as level from {values} and arm_index = 0"
        )
        level, measures = f"{row['level'] or 0:.17e}", (replace(counted, adds="value"), counted)

        def by_unit(value: str) -> str:
            return f"""
                select unit_key, arm_index, sum({value})::double as numerator, count(*)::double as denominator,
                    1e0 as numerator_weight, 1e0 as denominator_weight
                from {values} group by all"""

        with engine.scratch("units", by_unit("value")) as units:
            mean = _Search(self.traffic, units, index, *measures)
            pieces = [replace(one, arms=mean.arms) for one in (*mean.rows(lambda one: bool(one.share)), *mean.wait())]
        with engine.scratch("units", by_unit(f"(value > {level})::int")) as units:
            tail = _Search(self.traffic, units, index, *measures, above=level)
            return self._searched(tail, [*tail.rows(lambda one: not one.share), *pieces])


class _Search:
    """The queries about one metric. `units` names the table of each unit's sums.

    With `above`, the numerator counts the values above that level.
    """

    def __init__(
        self, traffic: Traffic, units: str, index: int, numerator: Measure, denominator: Measure, above: str = ""
    ) -> None:
        self.traffic, self.units, self.numerator, self.denominator = traffic, units, numerator, denominator
        self.compiler = QuestionCompiler.of(traffic, traffic.experiment.analysis.of_metrics([index]))
        rows = traffic.engine.rows(f"select arm_index, {_sums_sql()} from {units} group by all")
        self.arms, self.above = {row["arm_index"]: _sums(row) for row in rows}, above

    def _of_numerator(self, terms: list[Term]) -> list[Term]:
        return [term._replace(value=f"(({term.value}) > {self.above})::int") for term in terms] if self.above else terms

    def _amounts(self, term: Term, compiler: Compiler | None = None, rows: str | None = None) -> str:
        """Return a query for a term's rows, or for more `rows`. Where a session counts once, its rows share that."""
        shared = f" / sum({term.value}) over (partition by {SESSION})" if term.is_once else ""
        return f"""
            select *, {term.sign}({term.value})::double{shared} as amount
            from ({(compiler or self.compiler).counted(term.source)}) as counted
            where coalesce({term.value}, {rows or "null"}) is not null"""

    def _parts(self, pieces: str, usual: str = "0e0") -> dict[int, dict[str, dict[int, Cell]]]:
        """Add up pieces, which have a unit_key, an entry, a label, an amount and a row_weight.

        `usual` is what to take off a piece for its share of the denominator.
        """
        query = f"""
            select
                entry, label, arm_index, sum(row_weight) as row_weight,
                {_sums_sql("(amount * numerator_weight - usual * denominator_weight)")}
            from (
                select
                    unit_key, entry, label,
                    coalesce(sum(amount), 0) as amount, sum({usual}) as usual, sum(row_weight) as row_weight
                from ({pieces}) as pieces where row_weight > 0 or amount != 0 group by all
            ) as by_unit
            join {self.units} as units using (unit_key) group by all"""
        cells: dict[int, dict[str, dict[int, Cell]]] = defaultdict(lambda: defaultdict(dict))
        for row in self.traffic.engine.rows(with_steps([self.traffic.days(), *self.compiler.selections()], query)):
            sums = _within(self.arms[row["arm_index"]], _sums(row))
            cells[row["entry"]][row["label"]][row["arm_index"]] = Cell(sums, row["units"], row["row_weight"] or 0)
        return cells

    def rows(self, is_wanted: Callable[[Searched], bool] = bool) -> Iterator[Dimension]:
        if not (searched := list(filter(is_wanted, dimensions.of_rows(self.traffic, self.numerator)))):
            return
        *every_session, term = self._of_numerator(self.compiler.terms(self.numerator, ""))
        # A rate per row is judged by all of its denominator's rows, and not only by those that add to it.
        *_, below = self.compiler.terms(self.denominator, "")
        is_per_row = below.source == term.source and self.denominator.is_count and not self.denominator.distinct
        weight = f"({below.value})::double" if is_per_row else "1e0"
        amounts = self._amounts(
            term, replace(self.compiler, joined=[self.numerator.source]), weight if is_per_row else None
        )
        sums = [
            {"amount": f"amount * {one.share or 1}", "row_weight": f"amount * {one.share}" if one.share else weight}
            for one in searched
        ]
        pieces = _spread([one.label for one in searched], sums, "unit_key", f"({amounts}) as amounts")
        # Sessions without an event are all sessions less those with one. Per session, the first are 1 in each arm.
        if every_session and self.denominator.kind != "sessions":
            labels, sums = ["'(all sessions)'"] * len(searched), [{"amount": "amount", "row_weight": "0e0"}] * len(sums)
            pieces += (
                f" union all {_spread(labels, sums, 'unit_key', f'({self._amounts(every_session[0])}) as amounts')}"
            )
        cells = self._parts(pieces)
        for name, one in {one.name: one for one in searched}.items():
            own = {
                value: by_arm
                for at, entry in enumerate(searched)
                if entry.name == name
                for value, by_arm in cells[at].items()
            }
            is_own = name in dimensions.OWN_COLUMNS.get(self.numerator.source, ())
            yield Dimension("part", name, own, one.condition, self.numerator.is_count, may_be_all_new=is_own)

    def wait(self) -> Iterator[Dimension]:
        """A call is logged when it ends, so its step of a turn's wait is the time since the call before it."""
        if (self.numerator.source, self.numerator.value, self.numerator.adds) != ("turns", "latency_ms", "value"):
            return
        (term,) = self.compiler.terms(self.numerator, "")
        turn = "partition by user_key, session_key, turn_key"
        steps = f"""
            with turns as (
                select unit_key, {SESSION}, turn_key, ts_us, latency_us from ({self._amounts(term)}) as given
            )
            select unit_key, label, (ends_us - coalesce(lag(ends_us) over ({turn} order by ends_us, is_last, label), 0))
                / 1e3 as amount
            from (
                select turns.*, label, greatest(calls.ts_us - turns.ts_us, 0) as ends_us, false as is_last
                from turns join (
                    select invocation_key, ts_us, concat_ws(' ', 'model', model_version) as label from stg_model_calls
                    union all select invocation_key, ts_us, 'tool ' || tool from stg_tool_calls
                ) as calls on turn_key = invocation_key and calls.ts_us <= turns.ts_us + latency_us
                union all select turns.*, 'after the last call', latency_us, true from turns
            ) as steps"""
        cells = self._parts(f"select *, 0 as entry, amount as row_weight from ({steps}) as steps")
        yield Dimension("part", "step_of_wait", cells[0], dimensions.step_of_wait, False, may_be_all_new=True)

    def sessions(self, logged: Sequence[Searched]) -> Iterator[Dimension]:
        """A session adds its numerator less what its denominator usually brings, so mere growth is no part."""
        searched = [] if self.numerator.source == "turns" else list(logged)
        sessions = f"({self.traffic.rows('sessions', with_logged=bool(searched))}) as sessions using ({SESSION})"
        if self.numerator.source != "tool_calls":
            searched.append(Searched("sessions.failed_tool", f"coalesce(failed, '{NONE}')", dimensions.failed_tool))
            sessions += f""" left join (
                select {SESSION}, min(tool) as failed from ({self.traffic.rows("tool_calls")}) as calls
                where not is_ok group by all
            ) as failures using ({SESSION})"""
        if not searched or not (control := self.arms.get(0)) or not control.totals[1]:
            return
        usual = f"{control.totals[0] / control.totals[1]:.17e}"
        ready = self.compiler.terms if self.above else self.compiler.ready_terms
        sides = self._of_numerator(ready(self.numerator, "")), ready(self.denominator, "")
        terms = [(side, term) for side, own in enumerate(sides) for term in own]
        amounts = " union all ".join(
            f"select {SESSION}, {side} as side, amount from ({self._amounts(term)}) as amounts" for side, term in terms
        )
        rows = f"""(
            select {SESSION}, sum(case when side = 0 then amount else 0 end) as top,
                sum(case when side = 1 then amount else 0 end) as bottom
            from ({amounts}) as amounts group by all
        ) as by_session join {sessions}"""
        sums = [{"amount": "top", "bottom": "bottom", "row_weight": "1e0"}] * len(searched)
        cells = self._parts(_spread([one.label for one in searched], sums, "unit_key", rows), f"{usual} * bottom")
        for at, one in enumerate(searched):
            yield Dimension("part", one.name, cells[at], one.condition, False, is_centred=True)

    def segments(self, facts: Sequence[str]) -> Iterator[Dimension]:
        if not facts:
            return
        values = [self.traffic.fact_labels(name) for name in facts]
        labels = [own.label(f"fact_{number}") for number, own in enumerate(values, 1)]
        rows = f"{self.units} as units join ({self.traffic.members(facts)}) as members using (unit_key, arm_index)"
        totals = ", ".join(f"sum({name}) as {name}" for name in _summands())
        spread = _spread(labels, [_summands()] * len(facts), "arm_index", rows)
        cells: dict[int, dict[str, dict[int, Cell]]] = defaultdict(lambda: defaultdict(dict))
        query = f"select entry, label, arm_index, {totals} from ({spread}) as spread group by all"
        for row in self.traffic.engine.rows(query):
            cells[row["entry"]][row["label"]][row["arm_index"]] = Cell(_sums(row), int(row["units"]), 0)
        for at, name in enumerate(facts):
            yield Dimension(
                "segment", name, cells[at], equals("users", name, values[at].ranges), self.numerator.is_count
            )


def accounts_of(engine: Engine, connection: Connection, plan: Plan, test: Experiment) -> Callable[[str], Accounts]:
    """Return a function from a metric's name to its accounts."""

    @cache
    def accounting(window: MetricWindow) -> Accounting:
        return Accounting(Traffic(engine, connection, plan, test.by_window[window]))

    return lambda metric: accounting(test.design.windows[metric]).accounts(metric)
