"""A project folder: its paths, its settings and its designs."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast

from liftgate.design.canary import CanaryDesign
from liftgate.design.criteria import Criteria
from liftgate.design.expressions import Expression
from liftgate.design.fields import choices
from liftgate.design.live import LiveDesign
from liftgate.design.live_expressions import Written, further_columns, kind_problem, written_expressions
from liftgate.design.log_columns import FACT_LOGS, LOG_COLUMNS, column_key
from liftgate.design.offline import OfflineDesign
from liftgate.design.online import OnlineDesign
from liftgate.design.production import PRODUCTION, TYPED_NAME, ProductionDesign, production_design
from liftgate.design.row_columns import log_of
from liftgate.design.settings import Settings
from liftgate.design.shadow import ShadowDesign
from liftgate.design.yaml_file import place_of, read_model
from liftgate.errors import LiftgateError, NoUsableDesign, isolated

SETTINGS_FILE = "liftgate.yaml"

Design = OnlineDesign | CanaryDesign | OfflineDesign
Kind = TypeVar("Kind", bound=Criteria)
KINDS: dict[str, type[Criteria]] = {
    "online": OnlineDesign,
    "offline": OfflineDesign,
    "shadow": ShadowDesign,
    "canary": CanaryDesign,
}


@dataclass(frozen=True)
class Folder:
    root: Path

    @classmethod
    def locate(cls, given: Path | None = None) -> "Folder":
        return cls(Path(given or os.environ.get("LIFTGATE_PROJECT") or ".").resolve())

    @property
    def settings(self) -> Path:
        return self.root / SETTINGS_FILE

    @property
    def experiments(self) -> Path:
        return self.root / "experiments"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    def variant(self, name: str) -> Path:
        return self.root / "variants" / f"{name}.yaml"

    def own_rows(self, log: str) -> Path:
        """Where Liftgate adds to a log. It is read whatever `path` the settings give."""
        return self.logs / log / "liftgate"

    @property
    def published(self) -> Path:
        return self.root / "liftgate.duckdb"

    @property
    def serving(self) -> Path:
        return self.root / "serving.json"

    @property
    def spare_serving(self) -> Path:
        return self.state / "serving.json"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def state(self) -> Path:
        return self.root / ".liftgate"

    @property
    def copies(self) -> Path:
        """Of the logs that lie elsewhere."""
        return self.state / "copies"

    @property
    def collected(self) -> Path:
        return self.logs / "traces" / "liftgate"

    @property
    def spark_warehouse(self) -> Path:
        """Unless the settings name another."""
        return self.state / "spark"

    @property
    def lock(self) -> Path:
        return self.state / "run.lock"

    def design_files(self) -> list[Path]:
        """Raises if there are none, and no settings or logs: then this is no project, and nothing is written to it."""
        found = sorted(
            path
            for path in self.experiments.glob("*")
            if path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith(".")
        )
        if found or self.settings.exists() or (self.logs / "exposures").is_dir():
            return found
        if outer := next((parent for parent in self.root.parents if (parent / SETTINGS_FILE).is_file()), None):
            fix = f"Go to {outer}, which is a project, or use --project."
            raise NoUsableDesign(f"{self.experiments}: has no design. {fix}")
        fix = "Name a project with --project, or start one with `liftgate init`."
        raise NoUsableDesign(f"{self.experiments}: has no design (NAME.yaml). {fix}")


@dataclass(frozen=True)
class Project:
    folder: Folder
    settings: Settings
    designs: dict[str, Design]
    problems: dict[str, str]
    """Why each design that could not be read was left out."""

    @property
    def online(self) -> dict[str, OnlineDesign]:
        return {name: design for name, design in self.designs.items() if isinstance(design, OnlineDesign)}

    @property
    def canaries(self) -> dict[str, CanaryDesign]:
        return {name: design for name, design in self.designs.items() if isinstance(design, CanaryDesign)}

    @property
    def live(self) -> dict[str, OnlineDesign | CanaryDesign]:
        return {**self.online, **self.canaries}

    @property
    def offline(self) -> dict[str, OfflineDesign]:
        return {name: design for name, design in self.designs.items() if isinstance(design, OfflineDesign)}

    @cached_property
    def production(self) -> ProductionDesign:
        """It has no days yet, because the logs give those."""
        return production_design(self.settings)[0]

    def is_production(self, name: str) -> bool:
        return name in (TYPED_NAME, PRODUCTION) and name not in (*self.designs, *self.problems)

    @property
    def traffic_names(self) -> list[str]:
        return [*self.online, TYPED_NAME] if self.is_production(TYPED_NAME) else list(self.online)

    def traffic(self, name: str) -> OnlineDesign:
        """Return the live test of that name, or else production."""
        return self.production if self.is_production(name) else self.design(name, OnlineDesign)

    def attribute_names(self, log: str) -> list[str]:
        """The further columns of a log that any design reads. Only these are stored."""
        # A unit's facts are merged with its first exposure's, so both logs keep them in the same places.
        return sorted(self._further_columns["exposures" if log in FACT_LOGS else log])

    @cached_property
    def _further_columns(self) -> dict[str, set[str]]:
        names: dict[str, set[str]] = defaultdict(set)
        for design in self.online.values():
            names["exposures"] |= {*design.dimensions, *design.cuped.columns}
        for live in (*self.live.values(), self.production):
            for written in written_expressions(live):
                names[log_of(written.source)].update(further_columns(written, self.settings))
        for rule in self.never_rules:
            names["tool_calls"].update(further_columns(Written(("never",), "tool_calls", rule), self.settings))
        names["trials"] = {name for design in self.offline.values() for name in design.case_fields}
        return names

    @property
    def never_rules(self) -> list[Expression]:
        """The conditions on tool calls of all contracts."""
        owners = self.settings, *self.designs.values()
        return sorted({contract.never for owner in owners for contract in owner.contracts.values() if contract.never})

    @property
    def span_attributes(self) -> frozenset[str]:
        """The keys of the attributes that traces must keep, because the settings or a design read them."""
        names = set[str]()
        for log in ("exposures", "model_calls", "tool_calls"):
            settings = self.settings.of_log(log)
            names.update(settings.columns.values())
            names.update(name for expression in settings.expressions.values() for name in expression.columns)
            # A design's other columns would have the traces read again whenever one is added.
            names.update(name for name in self.attribute_names(log) if "." in name)
        known = {name for columns in LOG_COLUMNS.values() for name in columns} | {"arguments", "result"}
        return frozenset(map(column_key, names)) - set(map(column_key, known))

    def unit_of(self, design: LiveDesign) -> str | None:
        """The key of its column, or None for the user."""
        standard = self.settings.of_log("exposures").own_name("exposures", design.unit)
        return None if standard == "user_id" else column_key(standard or design.unit)

    @property
    def unit_columns(self) -> list[str]:
        """In the order in which a raw exposure's `unit_ids` hold their values."""
        return sorted({unit for design in self.live.values() if (unit := self.unit_of(design))})

    def place_in(self, name: str, key: tuple[str, ...]) -> str:
        """The file, line and key of a part of a design. A shared metric's is in the settings."""
        design = self.production if name == PRODUCTION else self.designs[name]
        if key[0] == "metrics" and design.metrics[key[1]] is self.settings.metrics.get(key[1]):
            return place_of(self.folder.settings, SETTINGS_FILE, key)
        (path,) = (path for path in self.folder.design_files() if path.stem == name)
        return place_of(path, f"experiments/{path.name}", key)

    def attribute_columns(self, log: str) -> list[str]:
        """Their keys, in the order in which a raw row's `attributes` hold their values."""
        return sorted(set(map(column_key, self.attribute_names(log))))

    @property
    def argument_names(self) -> list[str]:
        """The arguments of tools that any design's boundaries name."""
        named = (name for design in self.offline.values() for name in design.coverage.boundaries)
        return sorted({name.partition(".")[2] for name in named} - {""})

    def design(self, name: str, kind: type[Kind]) -> Kind:
        if name in self.problems:
            raise LiftgateError(self.problems[name])
        if name not in self.designs:
            raise LiftgateError(f"experiments/{name}.yaml: does not exist. {choices(name, list(self.designs))}")
        if not isinstance(design := self.designs[name], kind):
            wanted = next(word for word, model in KINDS.items() if model is kind)
            raise LiftgateError(f"{name} is of kind {design.kind}, and this command is for {wanted} designs.")
        return design

    def without(self, problems: dict[str, str]) -> "Project":
        """The project less the designs that have these problems."""
        designs = {name: design for name, design in self.designs.items() if name not in problems}
        return replace(self, designs=designs, problems=self.problems | problems)

    def require_a_usable_design(self) -> None:
        """A project without any still has production, and its shared metrics are watched whatever is broken."""
        if self.problems and not self.designs and not self.settings.metrics:
            raise NoUsableDesign("\n".join(self.problems.values()))


def load_settings(folder: Folder) -> Settings:
    if not folder.settings.exists() and folder.settings.with_suffix(".yml").exists():
        raise LiftgateError(f"liftgate.yml: is not read. Rename it to {SETTINGS_FILE}.")
    return read_model(folder.settings, SETTINGS_FILE, Settings) if folder.settings.exists() else Settings()


def load_project(folder: Folder) -> Project:
    files, settings = folder.design_files(), load_settings(folder)
    designs: dict[str, Design] = {}
    problems: dict[str, str] = {}
    for path in files:
        name, label = path.stem, f"experiments/{path.name}"
        with isolated(name, problems):
            if sum(other.stem == name for other in files) > 1:
                raise LiftgateError(f"{label}: another file also designs {name}. Keep one.")
            designs[name] = cast(Design, read_model(path, label, KINDS, {"logged_as": name}, settings.metrics))
    project = Project(folder, settings, designs, problems)
    return project.without(dict(_expression_problems(project)))


def span_attributes(folder: Folder) -> frozenset[str]:
    """For a command that reads traces, which may run before the project has a design."""
    try:
        return load_project(folder).span_attributes
    except NoUsableDesign:
        return Project(folder, load_settings(folder), {}, {}).span_attributes


def _expression_problems(project: Project) -> Iterator[tuple[str, str]]:
    for name, design in project.designs.items():
        expressions = [
            Written(("contracts", key, "never"), "tool_calls", contract.never)
            for key, contract in design.contracts.items()
            if contract.never
        ]
        if isinstance(design, LiveDesign):
            expressions += written_expressions(design)
        for written in expressions:
            if problem := kind_problem(written, project.settings):
                yield name, f"{project.place_in(name, written.key)}: {problem}"
