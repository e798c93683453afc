"""Each arm's agent, and the version of its code."""

import shutil
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from liftgate.design.digests import digest
from liftgate.design.file_digests import file_digests
from liftgate.design.offline import OfflineDesign
from liftgate.design.settings import is_web_address
from liftgate.design.variants import Variant
from liftgate.errors import LiftgateError
from liftgate.evals.agent_process import ProcessAgent
from liftgate.evals.agents import Agent, HttpAgent, LocalAgent, ModelAgent
from liftgate.evals.chat import Chat
from liftgate.evals.code_versions import UNSEEN, CodeVersion, CodeVersions, Files, declared_labels, files_used
from liftgate.evals.functions import agent_functions, imported_files, was_imported_by_caller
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
        self.arms: dict[str, Arm] = {}
        for variant in variants:
            tree = baseline if baseline and not self.arms else self.working
            self.arms[variant.name] = Arm(agent := self._agent(variant, tree, chat, baseline is None), tree)
            closing.callback(agent.stop)
        addresses = [arm.agent.address for arm in self.arms.values() if isinstance(arm.agent, HttpAgent)]
        if baseline and addresses[1:] and addresses[0] in addresses[1:]:
            raise LiftgateError(
                f"Both arms would call {addresses[0]}, and so run the same code. Start a server from the baseline's "
                f"commit, and give its address as `url` in variants/{variants[0].name}.yaml."
            )
        # A prompt alone has no code, so this stands in its place once the provider has changed the model.
        trials = () if design.agent else (trial for trial in ledger.trials.values() if trial.get("starts_anew"))
        self._model_versions = {(trial["arm"], trial["variant_digest"]): trial["starts_anew"] for trial in trials}
        self._at_start = {name: self._files_at_start(arm) for name, arm in self.arms.items() if design.agent}

    def __getitem__(self, name: str) -> Arm:
        return self.arms[name]

    def _agent(self, variant: Variant, tree: Tree, chat: Chat, may_be_local: bool) -> Agent:
        name, hooks = self.design.agent, self.design.hooks
        agent: Agent
        if not name:
            agent = ModelAgent(variant, chat)
        elif is_web_address(name):
            agent = HttpAgent(variant, name)
        elif may_be_local and was_imported_by_caller(name) and not self.design.python:
            agent = LocalAgent(variant, agent_functions(tree.project, {"agent": name})["agent"])
        else:
            return ProcessAgent(variant, {"agent": name} | hooks, tree, self._python())
        agent.hooks = agent_functions(tree.project, hooks)
        return agent

    def _python(self) -> str | None:
        """The baseline uses the same one, because an environment is not in a commit."""
        if not (given := self.design.python):
            return None
        if not (found := shutil.which(self.working.project / given) or shutil.which(given)):
            raise LiftgateError(f"`python` is {given}, which is no program. Give its path from the project's folder.")
        return str(Path(found).absolute())

    def _files_at_start(self, arm: Arm) -> Files:
        declared = declared_labels(self.working.project, self.design.agent_files)
        files = file_digests(arm.tree.folder.root, declared)
        if isinstance(arm.agent, ProcessAgent):
            arm.agent.wait_for_import()
            return files | self._new_files(arm)
        if isinstance(arm.agent, LocalAgent) and (module := arm.agent.function.path):
            modules = [module, *imported_files(module, [self.working.project])]
            files |= files_used(self.working, [("read", path) for path in modules], is_declared=True)
        return files if declared else files | {UNSEEN: uuid.uuid4().hex}

    def _new_files(self, arm: Arm) -> Files:
        uses = arm.agent.new_uses()
        arm.updated += [path for use, path in uses if use == "update"]
        return files_used(arm.tree, uses, is_declared=bool(self.design.agent_files))

    def find_versions(self) -> None:
        versions, experiment = CodeVersions(self.ledger.folder), self.design.logged_as
        if not self._at_start:
            return
        used = self._used()
        for name, arm in self.arms.items():
            how = self.design.agent, self.design.agent_files, arm.agent.variant.digest, type(arm.agent).__name__
            owner = digest(*how, *filter(None, [self.design.hooks, self.design.python]))
            arm.code = versions.find(arm.tree, experiment, name, owner, self._at_start[name], used)

    def version(self, variant: Variant) -> Version:
        code = self.arms[variant.name].code
        return variant.digest, code.name if code else self._model_versions.get((variant.name, variant.digest))

    def start_anew(self, name: str, mark: str) -> None:
        """Give an arm a new version, so that none of its stored trials counts."""
        arm = self.arms[name]
        if arm.code:
            files = arm.code.watched | self._at_start[name]
            arm.code.retire()
            versions, owner = CodeVersions(self.ledger.folder), arm.code.owner
            arm.code = versions.find(arm.tree, self.design.logged_as, name, owner, files, self._used())
        else:
            self._model_versions[name, arm.agent.variant.digest] = mark

    def _used(self) -> list[tuple[str, str | None]]:
        return [(trial["arm"], trial.get("code_digest")) for trial in self.ledger.trials.values()]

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
            if not arm.code:
                continue
            for path in arm.updated:
                now = files_used(arm.tree, [("read", path)], is_declared=True)
                if not now.items() <= arm.code.files.items():
                    arm.code.add(files_used(arm.tree, [("write", path)], is_declared=True))
