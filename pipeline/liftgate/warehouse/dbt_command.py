"""A dbt command that the user typed. Whatever it does, a later run must publish the right rows."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from dbt.cli.exceptions import DbtUsageException
from dbt.cli.main import cli, dbtRunner, dbtRunnerResult

from liftgate.errors import LiftgateError
from liftgate.warehouse import steps
from liftgate.warehouse.building import every_day_variables, write_every_days_breaches
from liftgate.warehouse.dbt_runner import DbtProject
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.plan import Plan

# Any other command opens the database read-only, because `show --inline` and `run-operation` can hold any SQL.
WRITING = ("build", "run", "test", "retry")
# These only choose models or change the output. Any other option may change the rows.
PLAIN_OPTIONS = {
    *("-s", "--select", "-m", "--models", "--exclude", "--resource-type", "--exclude-resource-type"),
    *("-f", "--full-refresh", "-x", "--fail-fast", "-q", "--quiet", "-d", "--debug", "--log-format", "--log-level"),
    *("--no-use-colors", "--help", "-h"),
}
OWN_OPTIONS = (
    *("--project-dir", "--profiles-dir", "--profile", "--target", "-t", "--target-path", "--log-path"),
    "--send-anonymous-usage-stats",
)


@dataclass(frozen=True)
class DbtCommand:
    arguments: tuple[str, ...]
    variables: dict[str, Any]

    @classmethod
    def parse(cls, given: Sequence[str]) -> "DbtCommand":
        parser = argparse.ArgumentParser("liftgate dbt", add_help=False, allow_abbrev=False)
        parser.add_argument("--vars", default="{}")
        known, rest = parser.parse_known_args(given)
        command = cls(tuple(rest), _mapping(known.vars))
        if own := command.options.intersection(OWN_OPTIONS):
            raise LiftgateError(f"{min(own)}: Liftgate sets this option itself. Leave it out.")
        if command.name in ("clean", "deps", "init"):
            raise LiftgateError(
                f"dbt {command.name} would change Liftgate's own files. To start over, delete .liftgate/."
            )
        if command.name == "docs" and "serve" in rest:
            raise LiftgateError(
                "docs serve would block every run. `liftgate dbt docs generate` writes a page that needs no server."
            )
        return command

    @property
    def name(self) -> str | None:
        return next((word for word in self.arguments if word in cli.commands), None)

    @property
    def options(self) -> set[str]:
        return {word.partition("=")[0] for word in self.arguments if word.startswith("-")}

    @property
    def is_plain(self) -> bool:
        """Whether the models have the right rows once it has succeeded."""
        return self.name not in ("retry", "run-operation") and not self.variables and self.options <= PLAIN_OPTIONS

    @property
    def writes_docs(self) -> bool:
        return self.name == "docs" and "generate" in self.arguments and not self.options & {"--help", "-h"}


@dataclass(frozen=True)
class DbtOutcome:
    status: int
    """As dbt's own: 1 when a model or a test failed, and 2 when dbt could not run."""
    usage_error: str | None
    docs: Path | None
    needs_rebuild: bool


def _mapping(text: str) -> dict[str, Any]:
    try:
        variables = yaml.safe_load(text)
    except yaml.YAMLError:
        variables = None
    if not isinstance(variables, dict):
        raise LiftgateError(f"--vars {text}: write a YAML mapping, such as '{{name: 1}}'.")
    return variables


def run_command(engine: Engine, plan: Plan, command: DbtCommand) -> DbtOutcome:
    """The warehouse must be built for this plan."""
    with engine.connect() as connection:
        variables = every_day_variables(engine, connection, plan) | command.variables | engine.dbt_variables()
        if command.name in WRITING:
            write_every_days_breaches(engine, connection, plan)
        engine.start_build(connection)
    if command.name not in WRITING and "duckdb_config" in variables:
        engine.close()
        variables["duckdb_config"] = variables["duckdb_config"] | {"access_mode": "read_only"}
        return _outcome(engine, command, _invoke(engine, command, variables), needs_rebuild=False)
    with engine.connect() as connection:
        # Recorded first, so that a kill leaves the models to be rebuilt.
        layout = steps.digest_of(connection, steps.LAYOUT)
        steps.mark_stale(connection, steps.LAYOUT)
    result = _invoke(engine, command, variables)
    is_intact = (result.success and command.is_plain) or isinstance(result.exception, DbtUsageException)
    if is_intact:
        with engine.connect() as connection:
            engine.finish_build(connection)
            steps.mark_done(connection, {steps.LAYOUT: layout} if layout else {})
    return _outcome(engine, command, result, needs_rebuild=not is_intact)


def _output_folder(engine: Engine) -> Path:
    return engine.database.folder / "dbt"


def _invoke(engine: Engine, command: DbtCommand, variables: dict[str, Any]) -> dbtRunnerResult:
    project = DbtProject(engine.project.folder, engine.project.settings.engine)
    arguments = [*command.arguments, "--static"] if command.writes_docs else [*command.arguments]
    return project.invoke(dbtRunner(project.loaded_manifest()), arguments, _output_folder(engine), variables)


def _outcome(engine: Engine, command: DbtCommand, result: dbtRunnerResult, *, needs_rebuild: bool) -> DbtOutcome:
    return DbtOutcome(
        status=0 if result.success else 2 if result.exception else 1,
        usage_error=str(result.exception) if isinstance(result.exception, DbtUsageException) else None,
        docs=_output_folder(engine) / "static_index.html" if result.success and command.writes_docs else None,
        needs_rebuild=needs_rebuild,
    )
