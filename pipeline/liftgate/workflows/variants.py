"""Matching each experiment's newest decision to the version of the variant that it was about."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from liftgate.decide.checks import warnings_of
from liftgate.decide.readiness import NOT_RUN, Standing, VariantEvidence, VariantStatus
from liftgate.design.canary import CanaryDesign
from liftgate.design.fields import choices, fold
from liftgate.design.offline import OfflineDesign
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Project
from liftgate.design.shadow import ShadowDesign
from liftgate.design.stages import STAGE_OF_KIND
from liftgate.design.variants import DEFAULT_AGENT, current_variants
from liftgate.logs.versions import CANDIDATE, Registry, ServedVariant
from liftgate.tables.details import TestedArm
from liftgate.tables.results import Decision, HealthCheck
from liftgate.warehouse.stored_results import StoredResults

DIGEST = re.compile("[0-9a-f]{16}")


@dataclass(frozen=True)
class Tested:
    """One treatment arm of one experiment."""

    experiment: str
    kind: str
    arm: str
    variant: str
    """As the design names it."""
    digest: str | None
    baseline_digest: str | None
    decision: Decision | None
    how_to_run: str
    doubt: str | None = None
    """Why it is not known what was tested, if it is not."""


class Variants:
    def __init__(
        self,
        project: Project,
        results: StoredResults,
        registry: Registry,
        served: Sequence[ServedVariant],
        now: datetime,
    ) -> None:
        self.project, self.registry, self.served, self.now = project, registry, list(served), now
        self.files = {variant.name: variant for variant in current_variants(project.folder)[0]}
        self.digests = {name: variant.digest for name, variant in self.files.items()}
        self.decisions = {(row.experiment, row.arm): row for row in results.newest(Decision)}
        self.checks = results.newest(HealthCheck)
        self.arms = {(row.experiment, row.arm): row for row in results.rows(TestedArm)}
        self.newly_served: list[ServedVariant] = []
        self.warnings: list[str] = []
        self.digests_served: dict[str, dict[str, str | None]] = {}
        """By live design and arm."""
        self.tested = [arm for item in project.offline.items() for arm in self._golden_set_arms(*item)]
        self.tested += [arm for item in project.live.items() for arm in self._live_arms(*item)]
        self.tested.sort(key=lambda arm: list(STAGE_OF_KIND).index(arm.kind))

    @cached_property
    def _all_standings(self) -> list[Standing]:
        return list(self._standings())

    @cached_property
    def statuses(self) -> list[VariantStatus]:
        return [standing.row() for standing in self._all_standings]

    def rows(self) -> Iterator[object]:
        """Every version's status and evidence, and the proposals with theirs."""
        yield from self.statuses
        yield from (evidence for standing in self._all_standings for evidence in standing.evidence)
        summaries = {row.digest: row.summary for row in self.statuses}
        yield from (replace(row, stages=summaries.get(row.digest)) for row in self.registry.proposals.values())

    def _golden_set_arms(self, name: str, design: OfflineDesign) -> Iterator[Tested]:
        for arm in design.treatments:
            has_run, digest, doubt = self.arms[name, arm].has_results, self.arms[name, arm].variant_digest, None
            if isinstance(design, ShadowDesign):
                how = f"Tee requests to it, or run `liftgate shadow {name} FILE`."
                # Another tee may log no digest.
                if not digest and design.candidate_digest:
                    digest, doubt = self._served(design, arm, design.candidate_digest, has_results=has_run)
            else:
                how = f"Run `liftgate eval {name}`." if design.cases else f"Log its trials in {name}."
                digest = digest if has_run else self.digests.get(arm)
            decision = self.decisions.get((name, arm)) if has_run else None
            baseline = self.arms[name, design.control].variant_digest if arm != design.control else None
            yield Tested(name, design.kind, arm, arm, digest, baseline, decision, how, doubt)

    def _live_arms(self, name: str, design: OnlineDesign | CanaryDesign) -> Iterator[Tested]:
        has_results = any(row.has_results for row in self.arms.values() if row.experiment == name)
        served = {
            arm: self._served(design, arm, given, has_results=has_results) for arm, given in design.variants.items()
        }
        self.digests_served[name] = {arm: digest for arm, (digest, _) in served.items()}
        baseline, baseline_doubt = served.get(design.control, (None, None))
        often = "at each look" if design.kind == "canary" else "each day"
        how = f"Serve it in {name} from {design.start}, and run `liftgate run` {often}."
        for arm in design.treatments:
            if arm in served:
                (digest, doubt), decision = served[arm], self.decisions.get((name, arm))
                given = design.variants[arm]
                yield Tested(name, design.kind, arm, given, digest, baseline, decision, how, doubt or baseline_doubt)
        self.warnings += [f"{name}: {doubt}" for _, doubt in served.values() if doubt]

    def _served(
        self, design: OnlineDesign | CanaryDesign | ShadowDesign, arm: str, given: str, *, has_results: bool
    ) -> tuple[str | None, str | None]:
        """The digest of what an arm served, and any doubt about that."""
        key = fold(design.logged_as), fold(arm)
        if isinstance(design, CanaryDesign):
            start, end = design.start.date(), design.planned_end.date()
        else:
            start, end = design.start, design.end
        for record in (*self.served, *self.newly_served):
            if (record.experiment, record.arm) == key and record.start <= end and start <= record.end:
                if given in (record.variant, record.digest):
                    return record.digest, None
                was = f"{record.variant} ({record.digest})" if record.variant != record.digest else record.digest
                return record.digest, f"Its arm {arm} served {was} when it first had results, not {given}."
        if not (digest := given if DIGEST.fullmatch(given) else self.digests.get(given)):
            fix = choices(given, list(self.digests)) if self.digests else "Write that file, or give a digest."
            return None, f"Its arm {arm} serves {given}, but variants/{given}.yaml cannot be read. {fix}"
        if has_results:
            self.newly_served.append(ServedVariant(self.now, *key, start, end, given, digest))
        return digest, None

    def _standings(self) -> Iterator[Standing]:
        agents = {(known.variant, known.digest): known.agent for known in self.registry.versions.values()}
        agents |= {(name, self.digests[name]): variant.agent for name, variant in self.files.items()}
        for tested in self.tested:
            if tested.digest and not any(digest == tested.digest for _, digest in agents):
                agents[tested.variant, tested.digest] = DEFAULT_AGENT
        names = {digest: name for name, digest in agents}
        # The tests are in the order of their stages, so a live test's control wins.
        compared_with = (tested.baseline_digest for tested in self.tested)
        baselines = [(names[digest], digest) for digest in compared_with if digest and digest in names]
        controls = {agents[key]: key for key in baselines}
        for (name, digest), agent in sorted(agents.items(), key=lambda item: (item[1], item[0][0])):
            version, active = self.registry.versions.get(digest), self.registry.active(agent)
            is_current = self.digests.get(name) == digest
            evidence = [
                self._evidence(tested, agent, name, digest, names)
                for tested in self.tested
                if tested.digest == digest or (is_current and tested.variant in (name, digest))
            ]
            proposals = [row for row in self.registry.proposals.values() if row.digest == digest]
            still_open = [row for row in proposals if row.status == "open"]
            yield Standing(
                *(agent, name, digest, version.status if version else CANDIDATE, is_current, evidence),
                proposal=next(reversed(still_open or proposals), None),
                active=active,
                is_active_on_file=not active or self.digests.get(active.variant) == active.digest,
                required=self.project.settings.require_stages,
                control=controls.get(agent),
            )

    def _evidence(self, tested: Tested, agent: str, name: str, digest: str, names: dict[str, str]) -> VariantEvidence:
        found = tested.decision
        as_of, decision, reason = (
            (found.as_of, found.decision, found.reason) if found else (None, NOT_RUN, tested.how_to_run)
        )
        baseline = names.get(tested.baseline_digest or "", tested.baseline_digest)
        place = STAGE_OF_KIND[tested.kind], tested.experiment, tested.arm, baseline
        warnings = "\n".join(warnings_of(row for row in self.checks if row.experiment == tested.experiment)) or None
        discounted = self._discounted(tested, agent, digest)
        return VariantEvidence(name, digest, *place, as_of, decision, reason, discounted, warnings)

    def _discounted(self, tested: Tested, agent: str, digest: str) -> str | None:
        if tested.doubt:
            return tested.doubt
        if (other := tested.digest) != digest:
            return f"It is about another version, {other}." if other else "Its trials log no variant_digest."
        active, changed_on = self.registry.active(agent), self.registry.changed_on.get(agent)
        if not active or active.digest == digest:
            return None
        if tested.baseline_digest not in (None, active.digest):
            return f"Its baseline is not the active version, {active.digest}."
        is_earlier = tested.decision and changed_on and tested.decision.as_of < changed_on
        if is_earlier and not tested.baseline_digest and tested.kind != "offline":
            return f"It ended before the active version changed, on {changed_on}."
        return None
