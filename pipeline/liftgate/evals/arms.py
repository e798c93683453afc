"""Each arm's agent, and the version of its code."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from liftgate.design.cases import Case
from liftgate.design.digests import digest
from liftgate.design.file_digests import file_digests
from liftgate.design.offline import OfflineDesign, is_address
from liftgate.design.variants import Variant
from liftgate.errors import LiftgateError
from liftgate.evals.agent_process import ProcessAgent
from liftgate.evals.agents import Agent, HttpAgent, LocalAgent, ModelAgent
from liftgate.evals.chat import Chat
from liftgate.evals.code_versions import UNSEEN, CodeVersion, CodeVersions, Files, declared_labels, files_used
from liftgate.evals.functions import Function, imported_files, source_of, was_imported_by_caller
from liftgate.evals.ledger import Ledger
from liftgate.evals.trees import Tree, working_tree

Version = tuple[str | None, str | None]
"""The digests of a variant and of its code."""


def version_of(trial: Mapping[str, Any]) -> Version:
    return trial["variant_digest"], trial.get("code_digest")


@dataclass
class Arm:
    agent: Agent
    tree: Tree
    code: CodeVersion | None = None
    module: Path | None = None
    updated: list[Path] = field(default_factory=list)
    """Files that it opened to read and to write."""


class Arms:
    """Whatever can be wrong is found on making it, before anything is spent."""

    def __init__(
        self,
        design: OfflineDesign,
        ledger: Ledger,
        chat: Chat,
        variants: Sequence[Variant],
        baseline: Tree | None,
        closing: ExitStack,
    ) -> None:
        """With `baseline`, the first variant runs from that tree."""
        self.design, self.ledger, self.working = design, ledger, working_tree(ledger.folder)
        self.first_release_source: object = None
        """Set while the first release's trials still count. Their case digests take in the agent's module."""
        self.arms: dict[str, Arm] = {}
        for variant in variants:
            tree = baseline if baseline and not self.arms else self.working
            self.arms[variant.name] = Arm(agent := self._agent(variant, tree, chat, baseline is None), tree)
            closing.callback(agent.stop)
        addresses = [one.agent.address for one in self.arms.values() if isinstance(one.agent, HttpAgent)]
        if baseline and addresses[1:] and addresses[0] in addresses[1:]:
            raise LiftgateError(
                f"Both arms would call {addresses[0]}, and so run the same code. Start a server from the baseline's "
                f"commit, and give its address as `url` in variants/{variants[0].name}.yaml."
            )
        self._at_start = {name: self._files_at_start(arm) for name, arm in self.arms.items() if design.agent}

    def __getitem__(self, name: str) -> Arm:
        return self.arms[name]

    def _agent(self, variant: Variant, tree: Tree, chat: Chat, may_be_local: bool) -> Agent:
        if not (name := self.design.agent):
            return ModelAgent(variant, chat)
        if is_address(name):
            return HttpAgent(variant, name)
        if may_be_local and was_imported_by_caller(name):
            return LocalAgent(variant, Function(tree.project, name))
        return ProcessAgent(variant, name, tree)

    def _files_at_start(self, arm: Arm) -> Files:
        declared = declared_labels(self.working.project, self.design.agent_files)
        files = file_digests(arm.tree.folder.root, declared)
        if isinstance(arm.agent, ProcessAgent):
            arm.module = arm.agent.wait_for_import()
            return files | self._new_files(arm)
        if isinstance(arm.agent, LocalAgent) and (module := arm.agent.function.path):
            arm.module = module
            files |= self._files_of([module, *imported_files(module, [self.working.project])])
        return files if declared else files | {UNSEEN: uuid.uuid4().hex}

    def _new_files(self, arm: Arm) -> Files:
        uses = arm.agent.new_uses()
        arm.updated += [path for use, path in uses if use == "update"]
        return files_used(arm.tree, uses, is_declared=bool(self.design.agent_files))

    def _files_of(self, paths: Sequence[Path]) -> Files:
        return files_used(self.working, [("read", path) for path in paths], is_declared=True)

    def find_versions(self, cases: Sequence[Case], epoch: int) -> None:
        versions, experiment = CodeVersions(self.ledger.folder), self.design.logged_as
        if not self._at_start or self._adopt_first_release(versions, cases, epoch):
            return
        used = [(trial["arm"], trial.get("code_digest")) for trial in self.ledger.trials.values()]
        for name, arm in self.arms.items():
            owner = digest(
                self.design.agent, self.design.agent_files, arm.agent.variant.digest, type(arm.agent).__name__
            )
            arm.code = versions.find(arm.tree, experiment, name, owner, self._at_start[name], used)

    def _adopt_first_release(self, versions: CodeVersions, cases: Sequence[Case], epoch: int) -> bool:
        """It watched only the agent's own module. Its trials stand if what that imports is no newer than they are."""
        first = next(iter(self.arms.values()))
        if first.tree.commit or not first.module or not self.design.agent:
            return False
        source = source_of(self.design.agent, first.module)
        digests = {digest(case.texts, source, epoch) for case in cases}
        if not (times := [one["ts"] for one in self.ledger.trials.values() if one["case_digest"] in digests]):
            return False
        name, imported = digest(source, epoch), imported_files(first.module, [self.working.project])
        if name in versions.owners:
            files = versions.files_if_unchanged(name, self.working, {})
        else:
            files = None if any(path.stat().st_mtime > min(times).timestamp() for path in imported) else {}
        if files is None:
            return False
        code = CodeVersion(self.working, self.design.logged_as, "", name, files)
        code.add(self._files_of(imported))
        for arm_name, arm in self.arms.items():
            code.add(self._at_start[arm_name])
            arm.code = code
        self.first_release_source = source
        return True

    def version(self, variant: Variant) -> Version:
        code = self.arms[variant.name].code
        return variant.digest, code.name if code and not self.first_release_source else None

    def record_uses(self, name: str) -> None:
        if code := (arm := self.arms[name]).code:
            code.add(self._new_files(arm))

    @property
    def watched(self) -> Files:
        """The files of the working tree that the arms have read."""
        codes = (arm.code for arm in self.arms.values() if arm.code and not arm.tree.commit)
        return {label: value for code in codes for label, value in code.watched.items()}

    @property
    def is_partly_unseen(self) -> bool:
        return any(arm.code and UNSEEN in arm.code.files and not arm.tree.commit for arm in self.arms.values())

    async def disconnect(self) -> None:
        for arm in self.arms.values():
            await arm.agent.disconnect()
            for path in arm.updated:
                if (
                    arm.code
                    and not files_used(arm.tree, [("read", path)], is_declared=True).items() <= arm.code.files.items()
                ):
                    arm.code.add(files_used(arm.tree, [("write", path)], is_declared=True))
