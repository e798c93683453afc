"""An online experiment's evidence in; its health checks, estimates and decisions out, for every day."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from liftgate.analysis.relatives import Relatives
from liftgate.decide.estimates import metric_results
from liftgate.decide.evidence import Evidence, Look
from liftgate.decide.health import arms, calls, logs
from liftgate.decide.health.registration import design_changed
from liftgate.decide.reasons import reason
from liftgate.decide.results import Decision, Finding, HealthCheck, MetricResult
from liftgate.decide.rule import decide
from liftgate.design.plan import Experiment
from liftgate.logs.records import DesignRecord

CHECKS = {
    "srm": "Users split between the arms as planned.",
    "crossover": "Users are served their own arm.",
    "assignment": "Users are in the arm that the salt and the design give.",
    "model_drift": "The arms ran on the same mix of model versions.",
    "join_rate": "The needed logs are there, and join the exposures.",
    "rejected_rows": "The needed logs' rows are usable.",
    "unanswered_turns": "No treatment leaves more turns unanswered.",
    "log_gaps": "No needed log has a day of missing rows.",
    "design_changed": "The design has not changed since its first estimates.",
    "carryover": "The arms are independent of other recent tests'.",
}


@dataclass(frozen=True)
class OnlineAnalysis:
    relatives: Relatives
    experiment: Experiment
    evidence: Evidence
    history: Sequence[DesignRecord]
    """Of all experiments, oldest first."""

    @cached_property
    def looks(self) -> list[Look]:
        return [Look(self.experiment.design, self.evidence, day) for day in self.experiment.days]

    @cached_property
    def health_checks(self) -> list[HealthCheck]:
        name, design = self.experiment.name, self.experiment.design
        # Every day's rows follow today's design, so a change to it concerns them all.
        changed = design_changed(design, [record for record in self.history if record.experiment == name])
        same_salt = self.relatives.same_salt(design)
        return [
            HealthCheck(name, look.as_of, check, finding.status, finding.value, finding.detail)
            for look in self.looks
            for check, finding in _findings(look, changed, same_salt).items()
        ]

    @cached_property
    def metric_results(self) -> list[MetricResult]:
        invalid_days = {check.as_of for check in self.health_checks if check.status == "fail"}
        valid = (look for look in self.looks if look.as_of not in invalid_days)
        return [result for look in valid for result in metric_results(self.experiment.name, look)]

    @cached_property
    def decisions(self) -> list[Decision]:
        return list(self._decisions())

    def _decisions(self) -> Iterator[Decision]:
        design = self.experiment.design
        checks: dict[date, list[HealthCheck]] = defaultdict(list)
        for check in self.health_checks:
            checks[check.as_of].append(check)
        results: dict[tuple[date, str], list[MetricResult]] = defaultdict(list)
        for result in self.metric_results:
            results[result.as_of, result.arm].append(result)
        for look in self.looks:
            for index, arm in enumerate(design.treatments, 1):
                metrics = results[look.as_of, arm]
                decision = decide(checks[look.as_of], metrics, may_ship=look.is_final, is_final=look.is_final)
                primary = next((result for result in metrics if result.role == "primary"), None)
                yield Decision(
                    self.experiment.name,
                    design.kind,
                    look.as_of,
                    arm,
                    decision,
                    reason(decision, look, arm, checks[look.as_of], metrics),
                    look.cutoff_date,
                    look.users(0),
                    look.users(index),
                    design.primary,
                    *((primary.diff, primary.ci_low, primary.ci_high, primary.p_value) if primary else (None,) * 4),
                )


def _findings(look: Look, changed: Finding, same_salt: list[tuple[str, date]]) -> dict[str, Finding]:
    return {
        "srm": arms.srm(look),
        "crossover": arms.crossover(look),
        "assignment": arms.assignment(look),
        "model_drift": calls.model_drift(look),
        "join_rate": logs.join_rate(look),
        "rejected_rows": logs.rejected_rows(look),
        "unanswered_turns": calls.unanswered_turns(look),
        "log_gaps": logs.log_gaps(look),
        "design_changed": changed,
        "carryover": arms.carryover(look, same_salt),
    }
