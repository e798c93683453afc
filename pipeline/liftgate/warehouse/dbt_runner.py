"""Running dbt in this process, with everything that it writes kept in .liftgate/."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.cli.main import dbtRunner, dbtRunnerResult
from dbt.contracts.graph.manifest import Manifest
from dbt_common.behavior_flags import BehaviorFlagRendered
from dbt_common.events.base_types import EventMsg

from liftgate.design.project import Folder
from liftgate.environment import without_variables
from liftgate.ingest.database import out_of_room
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.working import DBT_PROJECT, code_digest

SILENT = ("--log-level=none", "--log-level-file=none")

# dbt walks the whole stack to name each flag's source for a warning, and its list of flags grows with every call.
# A process that ran dbt often, such as a backfill, would spend most of its time there.
BehaviorFlagRendered._default_source = staticmethod(lambda: "dbt")  # type: ignore[method-assign]


@dataclass(frozen=True)
class NodeResult:
    unique_id: str
    passed: bool
    seconds: float
    failing_rows: int


class DbtProject:
    """The parsed models. Parsing takes seconds, so it is done once for each version of them."""

    def __init__(self, folder: Folder, engine: str = "duckdb") -> None:
        """The models and their lineage are the same on either engine."""
        self.target = engine
        self.parsed = folder.state / "dbt" / engine / code_digest()
        if not self.parsed.exists():
            self._parse()

    def _parse(self) -> None:
        self.parsed.parent.mkdir(parents=True, exist_ok=True)
        # Dagster may load definitions in several processes at once, so each parses apart and the first rename wins.
        draft = Path(tempfile.mkdtemp(prefix="draft-", dir=self.parsed.parent))
        result = self.invoke(dbtRunner(), ["parse", *SILENT], draft, {})
        if not result.success:
            shutil.rmtree(draft)
            raise _unparsed(result.exception)
        try:
            draft.rename(self.parsed)
        except OSError:
            shutil.rmtree(draft)
        for old in self.parsed.parent.iterdir():
            if old != self.parsed and not old.name.startswith("draft-"):
                shutil.rmtree(old, ignore_errors=True)

    def manifest(self) -> dict[str, Any]:
        parsed: dict[str, Any] = json.loads((self.parsed / "manifest.json").read_bytes())
        return parsed

    def loaded_manifest(self) -> Manifest:
        """Given this, dbt does not parse again when the variables change."""
        manifest: Manifest = Manifest.from_msgpack((self.parsed / "partial_parse.msgpack").read_bytes())
        manifest.build_flat_graph()  # type: ignore[no-untyped-call]
        return manifest

    def run(
        self,
        engine: Engine,
        variables: dict[str, Any],
        on_start: Callable[[str], None] = lambda _: None,
        command: tuple[str, ...] = ("build",),
    ) -> list[NodeResult]:
        """Raises when a model fails. A failed test is a result."""

        def watch(event: EventMsg) -> None:
            if event.info.name == "NodeStart":
                on_start(event.data.node_info.node_name)

        runner, scratch = dbtRunner(self.loaded_manifest(), [watch]), engine.database.folder / "dbt"
        result = self.invoke(
            runner, [*command, "--no-write-json", *SILENT], scratch, variables | engine.dbt_variables()
        )
        if result.exception:
            if not isinstance(result.exception, Exception):
                raise result.exception
            raise engine.build_failure(str(result.exception))
        nodes = list(result.result)  # type: ignore[arg-type]
        for node in nodes:
            if node.status == "error":
                raise engine.build_failure(node.message)
        return [
            NodeResult(node.node.unique_id, node.status != "fail", node.execution_time, node.failures or 0)
            for node in nodes
            if node.status != "skipped"
        ]

    def invoke(
        self, runner: dbtRunner, command: list[str], scratch: Path, variables: dict[str, Any]
    ) -> dbtRunnerResult:
        paths = {"project-dir": DBT_PROJECT, "profiles-dir": DBT_PROJECT, "target-path": scratch, "log-path": scratch}
        options = [f"--{name}={path}" for name, path in paths.items()]
        options += [f"--target={self.target}"]
        options += ["--no-send-anonymous-usage-stats"]
        # These are meant for the user's own dbt projects. DBT_EMPTY alone would build every model from no rows.
        with without_variables([name for name in os.environ if name.startswith("DBT_")]):
            try:
                return runner.invoke([*command, *options], vars=variables)
            finally:
                DuckDBConnectionManager.close_all_connections()  # type: ignore[no-untyped-call]


def _unparsed(error: BaseException | None) -> Exception:
    return out_of_room(error) if isinstance(error, OSError) else RuntimeError(f"dbt failed: {error}")
