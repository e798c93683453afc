"""Metamorphic relations: changes to an input that should not change the answer. They need no expected output."""

import random
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np

from liftgate.decide.texts import sentences, words
from liftgate.design.cases import Case, as_messages
from liftgate.design.variants import Variant
from liftgate.errors import LiftgateError
from liftgate.evals.failures import describe
from liftgate.evals.fixed import run_fixed
from liftgate.evals.functions import Function
from liftgate.evals.mutants import reordered, with_typos
from liftgate.evals.runner import Runner
from liftgate.evals.session import cases_of, complete
from liftgate.logs.evaluations import RelationResult
from liftgate.logs.records import append_records
from liftgate.stats.paired import CaseValues, compare_cases
from liftgate.stats.power import wilson

Holds = Callable[[str, str], Awaitable[Any]]


@dataclass(frozen=True)
class FollowUp:
    case: Case
    sources: tuple[str, ...]
    """The cases whose answers this one's is held to."""


@dataclass(frozen=True)
class Relation:
    follow_ups: list[FollowUp]
    holds: Holds
    steady: Holds
    """What counts as agreement between two runs of an unchanged case."""


async def _same(one: str, other: str) -> bool:
    return words(one) == words(other)


async def _contains(part: str, whole: str) -> bool:
    return words(part) in words(whole)


def check_relations(runner: Runner, name: str, variant: Variant) -> list[RelationResult]:
    cases = cases_of(runner)
    runner.use_agent([variant], cases)
    results = complete(runner, partial(_check, runner, name, variant, cases))
    append_records(runner.project.folder, results)
    return results


async def _check(runner: Runner, name: str, variant: Variant, cases: Sequence[Case]) -> list[RelationResult]:
    relations, experiment = await _relations(runner, cases), f"{runner.design.logged_as}/relations"

    async def outputs(inputs: Sequence[Case], trials: int) -> dict[str, list[str | None]]:
        ran = (await run_fixed(runner, experiment, [variant], inputs, trials))[variant.name]
        return {id_: [row["output"] if row["status"] == "ok" else None for row in rows] for id_, rows in ran.items()}

    plain = await outputs(cases, 2)
    changed = await outputs([follow.case for relation in relations.values() for follow in relation.follow_ups], 1)
    key, results = (datetime.now(UTC), name, variant.name, variant.digest), []
    for title, relation in relations.items():
        # Without a first answer there is nothing to hold the others to.
        usable = [one for one in relation.follow_ups if all(plain[source][0] is not None for source in one.sources)]
        if not usable:
            continue
        broken = np.array([await _breaks(relation.holds, plain, one, changed[one.case.id][0]) for one in usable], float)
        unsteady = np.array([await _breaks(relation.steady, plain, one, None, again=True) for one in usable], float)
        excess = compare_cases(CaseValues(unsteady), CaseValues(broken)).difference()
        if excess and excess.interval(runner.design.alpha)[0] > 0:
            verdict = "violated"
        else:
            verdict = "within noise" if broken.any() else "holds"
        example = next((one.sources[0] for one, gap in zip(usable, broken - unsteady, strict=True) if gap > 0), None)
        rates = float(broken.mean()), *wilson(float(broken.mean()), len(usable)), float(unsteady.mean())
        results.append(RelationResult(*key, title, len(usable), *rates, verdict, example))
    return results


async def _breaks(
    holds: Holds, plain: Mapping[str, list[str | None]], follow_up: FollowUp, output: str | None, *, again: bool = False
) -> bool:
    """`again` holds each source's second run to its first, in place of `output`."""
    for source in follow_up.sources:
        other = plain[source][1] if again else output
        if other is None or not await _blaming_function(holds(plain[source][0] or "", other), source):
            return True
    return False


async def _blaming_function(call: Awaitable[Any], case_id: str) -> Any:
    try:
        return await call
    except Exception as error:
        raise LiftgateError(f"A relation's function failed on the case {case_id} ({describe(error)}).") from None


async def _relations(runner: Runner, cases: Sequence[Case]) -> dict[str, Relation]:
    design, folder = runner.design, runner.project.folder.root
    same = Function(folder, design.same_answer).require_arguments("one", "other") if design.same_answer else _same

    def follow_ups(title: str, texts: Sequence[str | None]) -> list[FollowUp]:
        changed = ((case, text) for case, text in zip(cases, texts, strict=True) if text and text != case.input_text)
        return [FollowUp(replace(case, id=f"{case.id}/{title}", input_text=text), (case.id,)) for case, text in changed]

    # Typos in the JSON of a conversation, or joining two, would make no sense.
    cases = [case for case in cases if case.shown_input == case.input_text and not as_messages(case.input_text)]
    shuffled = [
        "\n".join(reordered(parts, random.Random(case.id))) if len(parts := sentences(case.input_text)) > 1 else None
        for case in cases
    ]
    mistyped = [with_typos(case.input_text, random.Random(case.id), 0.1) for case in cases]
    joined = []
    for first, second in zip(cases[::2], cases[1::2], strict=False):
        both = Case(f"{first.id}+{second.id}", f"{first.input_text}\n\n{second.input_text}", None, None, {})
        joined.append(FollowUp(both, (first.id, second.id)))
    relations = {
        "permutation": Relation(follow_ups("permutation", shuffled), same, same),
        "perturbation": Relation(follow_ups("perturbation", mistyped), same, same),
        "composition": Relation(joined, _contains, _contains),
    }
    for title, given in design.relations.items():
        transform = Function(folder, given.transform).require_arguments("case")
        texts = [await _blaming_function(transform(case.as_dict()), case.id) for case in cases]
        holds = Function(folder, given.holds).require_arguments("output", "changed_output") if given.holds else same
        relations[title] = Relation(follow_ups(title, [text and str(text) for text in texts]), holds, same)
    return relations
