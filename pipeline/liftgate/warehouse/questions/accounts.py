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
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.questions import dimensions
from liftgate.warehouse.questions.columns import MOST_VALUES
from liftgate.warehouse.questions.dimensions import Searched
from liftgate.warehouse.questions.traffic import QuestionCompiler, Traffic
from liftgate.warehouse.summaries.ratios import Ratios
from liftgate.warehouse.working import Connection

SESSION = "user_key, session_key"
UNIT = "unit_key, analysis_day"
"""A test has one `analysis_day`. In production, a user is another unit in each of the two periods."""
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
        return Ratios(self.traffic.looks(self.stored, self.traffic.last_day))

    @cached_property
    def _of_sessions(self) -> list[Searched]:
        return list(dimensions.of_sessions(self.traffic))

    @cached_property
    def _facts(self) -> list[str]:
        logged = (name for log in ("exposures", *FACT_LOGS) for name in self.traffic.further[log].with_few_values)
        return list({column_key(name): name for name in (*logged, *self.traffic.experiment.design.dimensions)}.values())

    def _totals(self, index: int) -> str:
        """Return a query for each unit's sums, with its place and the caps."""
        looks = self._ratios.looks
        totals = self._ratios.with_settings(looks.totals(self._ratios.columns(index)))
        weights = "" if looks.is_ramp else ", 1e0 as weight, unit_key as cluster_key"
        return f"with {looks.step()} select *, 0 as analysis_day{weights} from ({totals}) as totals"

    def _values(self, column: str) -> str:
        """Return a query for the values that a quantile ranks, with the same columns of their units."""
        values = f"""
            select *, 0 as analysis_day from fct_values
            where analysis_id = {self.traffic.analysis_id} and measure = '{column}'
                and day <= {self.traffic.last_day}"""
        if not self.analysis.is_ramp:
            return f"select *, 1e0 as weight, unit_key as cluster_key from ({values}) as given"
        return f"""
            select given.*, cluster_key, weight / avg(weight) over (partition by given.arm_index) as weight
            from ({values}) as given join ({self.traffic.members()}) as members using (unit_key)"""

    def _sums(self, index: int) -> list[str]:
        return self._ratios.capped(index)

    def _capped(self, index: int) -> str:
        """Return a query for each unit's sums, and for the weights that a cap and a ramp give its rows."""
        columns = (
            f"weight * ({sql})::double as {name}, "
            f"weight * coalesce({sql} / nullif({self.stored.columns[part]}, 0), 1) as {name}_weight"
            for name, part, sql in zip(VARIABLES, self._ratios.parts[index], self._sums(index), strict=False)
        )
        place = f"{UNIT}, cluster_key, arm_index, weight"
        return f"select {place}, {', '.join(columns)} from ({self._totals(index)}) as totals"

    def accounts(self, metric: str) -> Accounts:
        index = self.traffic.experiment.design.metric_index(metric)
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
        values = f"({self._values(self.stored.columns[counted])}) as ranked"
        (row,) = engine.rows(
            f"select percentile_disc({share}) within group (order by value) as level from {values} where arm_index = 0"
        )
        level, measures = f"{row['level'] or 0:.17e}", (replace(counted, adds="value"), counted)

        def by_unit(value: str) -> str:
            return f"""
                select
                    {UNIT}, cluster_key, arm_index, weight, weight as numerator_weight, weight as denominator_weight,
                    sum(weight * {value}) as numerator, sum(weight) as denominator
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
        self.is_ramp = traffic.experiment.analysis.is_ramp
        rows = traffic.engine.rows(f"select arm_index, {_sums_sql()} from {self._by_user(units)} group by all")
        self.arms, self.above = {row["arm_index"]: _sums(row) for row in rows}, above

    def _by_user(self, units: str, others: Sequence[str] = ()) -> str:
        """A user's phases in one arm of a ramp vary together, so they are added up first."""
        if not self.is_ramp:
            return units
        keys = ", ".join(["cluster_key", "arm_index", *others])
        sums = "sum(numerator) as numerator, sum(denominator) as denominator"
        return f"(select {keys}, {sums} from {units} group by all) as users"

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
        """Add up pieces, which have a UNIT, an entry, a label, an amount and a row_weight.

        `usual` is what to take off a piece for its share of the denominator.
        """
        part, row_weight = "(amount * numerator_weight - usual * denominator_weight)", "weight * row_weight"
        rows = f"""(
                select
                    {UNIT}, entry, label,
                    coalesce(sum(amount), 0) as amount, sum({usual}) as usual, sum(row_weight) as row_weight
                from ({pieces}) as pieces where row_weight > 0 or amount != 0 group by all
            ) as by_unit
            join {self.units} as units using ({UNIT})"""
        if self.is_ramp:
            rows = f"""(
                select cluster_key, arm_index, entry, label, sum({part}) as own, sum({row_weight}) as row_weight
                from {rows} group by all
            ) as parts join {self._by_user(self.units)} using (cluster_key, arm_index)"""
            part, row_weight = "own", "row_weight"
        query = f"""
            select entry, label, arm_index, sum({row_weight}) as row_weight, {_sums_sql(part)}
            from {rows} group by all"""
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
        pieces = _spread([one.label for one in searched], sums, UNIT, f"({amounts}) as amounts")
        # Sessions without an event are all sessions less those with one. Per session, the first are 1 in each arm.
        if every_session and self.denominator.kind != "sessions":
            labels, sums = ["'(all sessions)'"] * len(searched), [{"amount": "amount", "row_weight": "0e0"}] * len(sums)
            pieces += f" union all {_spread(labels, sums, UNIT, f'({self._amounts(every_session[0])}) as amounts')}"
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
                select {UNIT}, {SESSION}, turn_key, ts_us, latency_us from ({self._amounts(term)}) as given
            )
            select {UNIT}, label, (ends_us - coalesce(lag(ends_us) over ({turn} order by ends_us, is_last, label), 0))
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
        is_production = self.traffic.experiment.analysis.is_daily
        searched = [] if self.numerator.source == "turns" and not is_production else list(logged)
        joins = ""
        if searched:
            logged_sessions = self.traffic.rows("sessions", with_logged=True)
            joins = f"join ({logged_sessions}) as sessions using ({SESSION}, unit_key)"
        # In a test, `model_drift` compares the models.
        if is_production:
            searched.append(dimensions.MODEL_OF_SESSION)
            joins += f""" left join (
                select {SESSION}, min(model_version) as first_model, max(model_version) as last_model
                from ({self.traffic.rows("model_calls")}) as calls group by all
            ) as models using ({SESSION})"""
        if self.numerator.source != "tool_calls":
            searched.append(Searched("sessions.failed_tool", f"coalesce(failed, '{NONE}')", dimensions.failed_tool))
            joins += f""" left join (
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
            f"select {SESSION}, {UNIT}, {side} as side, amount from ({self._amounts(term)}) as amounts"
            for side, term in terms
        )
        rows = f"""(
            select {SESSION}, {UNIT}, sum(case when side = 0 then amount else 0 end) as top,
                sum(case when side = 1 then amount else 0 end) as bottom
            from ({amounts}) as amounts group by all
        ) as by_session {joins}"""
        sums = [{"amount": "top", "bottom": "bottom", "row_weight": "1e0"}] * len(searched)
        cells = self._parts(_spread([one.label for one in searched], sums, UNIT, rows), f"{usual} * bottom")
        for at, one in enumerate(searched):
            yield Dimension("part", one.name, cells[at], one.condition, False, is_production, is_centred=True)

    def segments(self, facts: Sequence[str]) -> Iterator[Dimension]:
        if not facts:
            return
        values = [self.traffic.fact_labels(name) for name in facts]
        labels = [own.label(f"fact_{number}") for number, own in enumerate(values, 1)]
        names = [f"fact_{number}" for number, _ in enumerate(facts, 1)]
        members = f"(select unit_key, {', '.join(names)} from ({self.traffic.members(facts)}) as known) as members"
        rows = self._by_user(f"{self.units} as units join {members} using (unit_key)", names)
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
