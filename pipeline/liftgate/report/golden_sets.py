"""The parts of a page that are about a golden set, or about behaviour."""

from collections import Counter
from dataclasses import dataclass

from liftgate.decide.wording import level_or_blank, number, p_value, percent
from liftgate.design.metrics import CURRENCY
from liftgate.report.figures import Rows
from liftgate.tables import golden_sets as golden_set
from liftgate.warehouse.publishing.reader import ExperimentTables

MOST_MOVES = 6


@dataclass(frozen=True)
class Scorecard:
    arm: str
    pass_rate: str
    interval: str
    figures: Rows


def scorecards(tables: ExperimentTables) -> list[Scorecard]:
    cards, scored = [], Counter(row.arm for row in tables.all(golden_set.CaseResult) if row.scored)
    for row in tables.all(golden_set.ArmResult):
        hats = [
            hat for hat in tables.all(golden_set.PassHat) if hat.arm == row.arm and hat.k > 1 and hat.cases == row.cases
        ]
        figures = {
            "Mean score": level_or_blank("number", row.mean_score),
            **{f"All of {hat.k} trials pass": percent(hat.pass_hat_k) for hat in hats[-1:]},
            "Cases / trials": f"{row.cases:,} / {row.trials:,}",
            "Cases with a score": f"{scored[row.arm]:,}" if 0 < scored[row.arm] < row.cases else "",
            "Flaky cases": f"{row.flaky_cases:,}",
            "Crashed / unscored": f"{row.errors:,} / {row.unscored:,}",
            "Latency": level_or_blank("ms", row.latency_ms),
            "Cost a trial": level_or_blank(CURRENCY, row.cost_per_trial),
            "Tokens a trial": level_or_blank("number", row.tokens_per_trial),
        }
        interval = " to ".join(percent(end) for end in (row.pass_ci_low, row.pass_ci_high) if end is not None)
        pass_rate, left_out = level_or_blank("share", row.pass_rate), set[str]()
        if tables.experiment.kind == "shadow" and row.unscored + row.errors == row.trials:
            # Without a grade, only the failures have a score.
            pass_rate, interval, left_out = "", "", {"Mean score", "Cases with a score", "Flaky cases"}
        shown: Rows = [(name, text) for name, text in figures.items() if text and name not in left_out]
        cards.append(Scorecard(row.arm, pass_rate, interval, shown))
    return cards


def statements(tables: ExperimentTables) -> list[str]:
    found = []
    for row in tables.all(golden_set.Winner):
        ends = " to ".join(number(end, signed=True) for end in (row.ci_low, row.ci_high) if end is not None)
        found.append(f"{row.statement} The margin is {number(row.margin, signed=True)}{f' ({ends})' if ends else ''}.")
    return found + [row.statement for row in tables.all(golden_set.RunMix)]


def funnel_rows(tables: ExperimentTables) -> Rows:
    stages = tables.all(golden_set.FunnelStage)
    return [(row.stage.replace("_", " "), f"{row.requests:,}", row.detail if row.requests else "") for row in stages]


def contract_rows(tables: ExperimentTables) -> Rows:
    return [
        (
            f"{row.contract} ({row.severity})",
            row.arm,
            f"{row.violations:,} of {row.trials:,}",
            f"{row.unchecked:,}",
            row.example_case or "",
        )
        for row in tables.all(golden_set.ContractResult)
    ]


def grader_rows(tables: ExperimentTables) -> Rows:
    def bias(row: golden_set.GraderResult) -> str:
        value, *ends = (
            number(round(one, 9), signed=True) if one is not None else ""
            for one in (row.bias, row.bias_ci_low, row.bias_ci_high)
        )
        return f"{value} ({' to '.join(ends)})" if ends[0] else value

    return [
        (
            row.grader,
            row.arm or "all",
            f"{row.trials:,}",
            f"{row.errors:,}",
            level_or_blank("share", row.agreement),
            level_or_blank("number", row.kappa),
            level_or_blank("number", row.pass_kappa),
            bias(row),
        )
        for row in tables.all(golden_set.GraderResult)
    ]


def coverage_rows(tables: ExperimentTables) -> Rows:
    return [
        (row.dimension, f"{row.covered:,} of {row.total:,.0f}" if row.total else f"{row.covered:,}", row.detail)
        for row in tables.all(golden_set.CoverageResult)
    ]


def gap_rows(tables: ExperimentTables) -> Rows:
    gaps = sorted(tables.all(golden_set.CoverageGap), key=lambda row: -(row.production_share or 0))
    return [(row.dimension, row.item, percent(row.production_share)) for row in gaps[:20] if row.production_share]


@dataclass(frozen=True)
class Shift:
    sentence: str
    header: tuple[str, ...]
    moves: Rows


def shifts(tables: ExperimentTables) -> list[Shift]:
    """Each comparison, with the features that clearly moved."""
    found: dict[str, Shift] = {}
    for row in tables.all(golden_set.BehaviourShift):
        finding = "behaves differently from" if row.is_shifted else "shows no clear difference from"
        sample = f"a sample of {row.baseline_traces + row.candidate_traces:,} traces"
        sentence = f"In {sample}, {row.candidate} {finding} {row.baseline} ({p_value(row.p_value)})."
        header = "Mean in the sample", row.baseline, row.candidate
        moves = found.setdefault(row.candidate, Shift(sentence, header, [])).moves
        if row.is_shifted and len(moves) < MOST_MOVES and (row.feature_p_value < 0.05 or not moves):
            moves.append((row.feature, number(row.baseline_mean), number(row.candidate_mean)))
    return list(found.values())
