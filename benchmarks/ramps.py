"""Error rates of ramps and of the check `interaction`, from the product's own checks, intervals and rule."""

from collections import Counter
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np

from liftgate.decide.live.analysis import OnlineAnalysis
from liftgate.decide.live.evidence import EVERYONE, Enrolment, Evidence, Overlap
from liftgate.decide.live.related_designs import RelatedDesigns
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.online import OnlineDesign
from liftgate.design.plan import plan_experiment
from liftgate.design.project import Folder, Project
from liftgate.design.settings import Settings
from liftgate.stats.summaries import moments_of
from simulated_logs import add_rows

USERS, DAYS, GAIN, BATCH = 5000, 14, 0.039, 50
FIRST_DAYS, SHARES = np.array([0, 3, 7]), np.array([0.05, 0.2, 0.5])
RESOLUTION = {"numerator": {"sessions_without": "handoff"}, "denominator": "sessions", "better": "higher"}
DESIGN = {"kind": "online", "logged_as": "test", "start": "2026-03-02", "end": "2026-03-15", "outcome_window": "24h"}
DESIGN |= {"primary": "resolution", "metrics": {"resolution": RESOLUTION}, "arms": {"control": 1, "treatment": 1}}
RAMP = DESIGN | {
    "arms": {"control": 0.95, "treatment": 0.05},
    "phases": [
        {"from": "2026-03-05", "arms": {"control": 0.8, "treatment": 0.2}},
        {"from": "2026-03-09", "arms": {"control": 0.5, "treatment": 0.5}},
    ],
}


def sessions(random, gain, drift, shares):
    """Return each session's user, day, arm and success. A user has three sessions on average, which are alike."""
    users = np.repeat(np.arange(USERS), 1 + random.poisson(random.gamma(1, 2, USERS)))
    days, ease = random.randint(0, DAYS, len(users)), random.beta(4 * 0.55, 4 * 0.45, USERS)[users]
    arms = (random.rand(USERS)[users] < shares[np.searchsorted(FIRST_DAYS, days, "right") - 1]).astype(int)
    chance = ease + (1 - ease) / 0.45 * (gain * arms + drift * days / DAYS)
    order = np.lexsort((days, users))
    return users[order], days[order], arms[order], (random.rand(len(users)) < chance)[order] * 1.0


def evidence_of(design, users, days, arms, resolved, cutoffs):
    """Make the summaries that the warehouse would. `days` count from the design's start."""
    phases = np.searchsorted([period.days.start for period in design.periods], days, "right") - 1
    is_first = np.diff(users * len(design.periods) + phases, prepend=-1) != 0
    weights = np.array([[period.weight(arm) for arm in (0, 1)] for period in design.periods])[phases, arms]
    evidence, one = Evidence(logs_present=frozenset(LOG_COLUMNS)), np.ones(len(users))
    ratios = [(resolved, one), (0 * one, one), (resolved * is_first, is_first), (one, is_first)]
    for day, arm in np.ndindex(design.calendar.days, 2):
        evidence.enrolments.append(
            Enrolment(day, arm, False, None, int((is_first & (days == day) & (arms == arm)).sum()))
        )
    for cutoff, (index, parts) in ((cutoff, ratio) for cutoff in cutoffs for ratio in enumerate(ratios)):
        sums = []
        for arm in (0, 1):
            counts = (days <= cutoff) & (arms == arm)
            own = counts * weights / weights[counts & is_first].mean()
            sums.append(np.array([np.bincount(users, own * part, USERS) for part in (*parts, 0 * one, 0 * one)]))
            present = sums[arm][:, np.bincount(users, counts, USERS) > 0]
            moments = moments_of(present, present[0])
            shared = sums[1] @ sums[0].T if arm and (sums[0][1] @ sums[1][1]) else None
            evidence.moments[cutoff, index, arm, EVERYONE] = replace(moments, with_control=shared)
            for phase in np.unique(phases[counts]) if design.phases and index < 2 else ():
                own = counts & (phases == phase)
                alone = np.array([np.bincount(users[own], part[own]) for part in (*parts, 0 * one, 0 * one)])
                alone = alone[:, alone[1] > 0]
                evidence.moments[cutoff, index, arm, -1 - int(phase)] = moments_of(alone, alone[0])
    add_rows(evidence, design.calendar.days, days, arms, {"counted": 1 - resolved})
    return evidence


def analysis_of(keys, rows, others=(), recounts=None):
    """A fixed test gets only its final look, unless it has neighbours."""
    designs = {name: OnlineDesign.model_validate(keys | {"logged_as": name}) for name in ("test", *others)}
    project = Project(Folder(Path()), Settings(), designs, {})
    experiment = plan_experiment(project, "test", date.max, designs["test"].start)
    if keys.get("analysis") != "sequential" and not others:
        experiment = replace(experiment, days=experiment.days[-1:])
    cutoffs = experiment.cutoffs[-len(experiment.days) :]
    evidence = evidence_of(designs["test"], *rows, cutoffs)
    evidence.overlaps.extend(Overlap(0, arm, name, "control", USERS) for name in others for arm in (0, 1))
    return OnlineAnalysis(RelatedDesigns(project, []), experiment, evidence, [], recounts=recounts)


def ships(analysis):
    decisions = (analysis.ruling(look, "treatment").decision for look in analysis.looks)
    return next((decision for decision in decisions if decision in ("ship", "reject")), None) == "ship"


def ramp_batch(gain, drift, seed):
    random, counts = np.random.RandomState([seed, round(1000 * gain), round(100 + 100 * drift)]), Counter(tests=BATCH)
    for _ in range(BATCH):
        users, days, arms, resolved = rows = sessions(random, gain, drift, SHARES)
        counts["fixed"] += ships(analysis_of(RAMP, rows))
        counts["sequential"] += ships(analysis_of(RAMP | {"analysis": "sequential"}, rows))
        last = [own[days >= FIRST_DAYS[-1]] for own in (users, days - FIRST_DAYS[-1], arms, resolved)]
        counts["last phase"] += ships(analysis_of(DESIGN | {"start": "2026-03-09"}, last))
    return counts


class InOtherArms:
    """The recounts of a simulated test."""

    def __init__(self, rows, treated):
        self.rows, self.treated = rows, treated

    def in_other_arms(self, _, shared_days, arms):
        (users, days, own_arms, resolved), cutoff = self.rows, shared_days[-1]
        moments = {}
        for segment, (name, other_arm) in enumerate(arms, 1):
            for arm in (0, 1):
                counts = (
                    (days <= cutoff) & (own_arms == arm) & (self.treated[name][users] == (other_arm == "treatment"))
                )
                sums = np.array([np.bincount(users, counts * part, USERS) for part in (resolved, 1)])
                moments[cutoff, 0, arm, segment] = moments_of(sums[:, sums[1] > 0], sums[0][sums[1] > 0])
        return {"moments": moments}


def interaction_batch(together, seed):
    """Five tests share all users. This one and the first other gain 8 points each, and `together` with both."""
    random, counts = np.random.RandomState([seed, round(100 * together)]), Counter(tests=BATCH)
    for _ in range(BATCH):
        users, days, arms, _ = sessions(random, 0, 0, np.full(3, 0.5))
        treated = {name: random.rand(USERS) < 0.5 for name in "abcd"}
        gain = np.array([0, 0.08, together])[arms + treated["a"][users]]
        ease = random.beta(4 * 0.55, 4 * 0.45, USERS)[users]
        rows = users, days, arms, (random.rand(len(users)) < ease + (1 - ease) / 0.45 * gain) * 1.0
        analysis = analysis_of(DESIGN, rows, treated, InOtherArms(rows, treated))
        found = []
        for count in range(2, len(analysis.looks) + 1):
            then = replace(
                analysis, experiment=replace(analysis.experiment, days=analysis.experiment.days[count - 1 : count])
            )
            found.append(any(row.check_name == "interaction" and row.needs_attention for row in then.health_checks))
        counts.update({"final day": found[-1], "any day": any(found)})
    return counts


def rates(batch, arguments, tests, starmap=lambda work, jobs: [work(*job) for job in jobs]):
    counts = sum(starmap(batch, [(*arguments, seed) for seed in range(tests // BATCH)]), Counter())
    return Counter({key: count / counts["tests"] for key, count in counts.items()})


def print_ramps(tests, starmap):
    print("\n| Truth | Fixed: ship | Sequential: ship | The last phase alone |\n|---|---|---|---|")
    for truth, arguments in {
        "No effect, and the rate rises by 10 points": (0, 0.1),
        "No effect, and the rate falls by 10 points": (0, -0.1),
        "A gain, and the rate rises by 10 points": (GAIN, 0.1),
    }.items():
        found = rates(ramp_batch, arguments, tests, starmap)
        print(f"| {truth} | {' | '.join(f'{found[key]:.1%}' for key in ('fixed', 'sequential', 'last phase'))} |")


def print_interactions(tests, starmap):
    print("\n| Truth | Named on the final day | On any day |\n|---|---|---|")
    for truth, together in {"Two gains of 8 points add up": 0.16, "They make 6 points together": 0.06}.items():
        found = rates(interaction_batch, (together,), tests, starmap)
        print(f"| {truth} | {found['final day']:.1%} | {found['any day']:.1%} |")
