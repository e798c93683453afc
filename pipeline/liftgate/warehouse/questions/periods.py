"""Production's accounts, in which some earlier days stand for the control, and the newest ones for the treatment."""

from liftgate.design.plan import Experiment
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.measured_rows import nested
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.questions.accounts import Accounting
from liftgate.warehouse.questions.traffic import Traffic
from liftgate.warehouse.working import Connection


class Periods(Traffic):
    def __init__(
        self, engine: Engine, connection: Connection, plan: Plan, test: Experiment, earlier: list[int], since: int
    ) -> None:
        super().__init__(engine, connection, plan, test)
        is_earlier, is_newest = f"day in ({', '.join(map(str, earlier))})", f"day between {since} and {self.last_day}"
        self.condition = f"analysis_id = {self.analysis_id} and ({is_earlier} or {is_newest})"
        self.period = f"(day >= {since})::int"

    def days(self, *, with_history: bool = False) -> str:
        query = f"select analysis_id, {self.period} as day, scope_id, scope_day from plan.analysis_days"
        return f"days as {nested(f'{query} where {self.condition}')}"


class PeriodAccounting(Accounting):
    traffic: Periods

    def _placed(self, table: str, columns: str) -> str:
        period = self.traffic.period
        return f"""
            select
                unit_key, unit_key as cluster_key, {period} as analysis_day, {period} as arm_index, 1e0 as weight,
                {columns}
            from {table} where {self.traffic.condition}"""

    def _totals(self, index: int) -> str:
        sums = ", ".join(f"sum({name}) as {name}" for name in self._ratios.columns(index))
        return f"{self._placed('fct_measures', sums)} group by unit_key, {self.traffic.period}"

    def _values(self, column: str) -> str:
        return f"{self._placed('fct_values', 'value')} and measure = '{column}'"

    def _sums(self, index: int) -> list[str]:
        """A cap is for one day's sums, so it does not apply."""
        return self._ratios.uncapped(index)
