"""Running dbt in this process, with everything that it writes kept in .liftgate/."""

import json
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dbt.cli.main import dbtRunner, dbtRunnerResult
from dbt.contracts.graph.manifest import Manifest
from dbt_common.events.base_types import EventMsg

from liftgate.design.project import Folder
from liftgate.warehouse.working import DBT_PROJECT, WorkingDatabase, code_digest, out_of_room

BUILD = ("build", "--exclude-resource-type", "unit_test")
WITHOUT_SUITES = ("--exclude", "group:suites")
MACHINE_FAULTS = ("IO Error", "Out of Memory", "TransactionContext Error", "FATAL Error")


@dataclass(frozen=True)
class NodeResult:
    unique_id: str
    passed: bool
    seconds: float
    failing_rows: int


class DbtProject:
    """The parsed models. Parsing takes seconds, so it is done once for each version of them."""

    def __init__(self, folder: Folder) -> None:
        self.parsed = folder.state / "dbt" / code_digest()
        if not self.parsed.exists():
            self._parse()

    def _parse(self) -> None:
        self.parsed.parent.mkdir(parents=True, exist_ok=True)
        # Dagster may load definitions in several processes at once, so each parses apart and the first rename wins.
        draft = Path(tempfile.mkdtemp(prefix="draft-", dir=self.parsed.parent))
        result = _invoke(dbtRunner(), ["parse"], draft, {})
        if not result.success:
            shutil.rmtree(draft)
            raise _failure(str(result.exception))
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

    def run(
        self,
        database: WorkingDatabase,
        variables: dict[str, int],
        on_start: Callable[[str], None] = lambda _: None,
        command: tuple[str, ...] = BUILD,
    ) -> list[NodeResult]:
        """Raises when a model fails. A failed test is a result."""

        def watch(event: EventMsg) -> None:
            if event.info.name == "NodeStart":
                on_start(event.data.node_info.node_name)

        # Given the manifest, dbt does not parse again when the variables change.
        manifest = Manifest.from_msgpack((self.parsed / "partial_parse.msgpack").read_bytes())
        manifest.build_flat_graph()  # type: ignore[no-untyped-call]
        connection = {"warehouse_path": str(database.path), "duckdb_config": database.config}
        result = _invoke(
            dbtRunner(manifest, [watch]), [*command, "--no-write-json"], database.folder / "dbt", variables | connection
        )
        if result.exception:
            if not isinstance(result.exception, Exception):
                raise result.exception
            raise _failure(str(result.exception))
        nodes = list(result.result)  # type: ignore[arg-type]
        for node in nodes:
            if node.status == "error":
                raise _failure(node.message)
        return [
            NodeResult(node.node.unique_id, node.status != "fail", node.execution_time, node.failures or 0)
            for node in nodes
            if node.status != "skipped"
        ]


def _invoke(runner: dbtRunner, command: list[str], target: Path, variables: dict[str, Any]) -> dbtRunnerResult:
    paths = {"project-dir": DBT_PROJECT, "profiles-dir": DBT_PROJECT, "target-path": target, "log-path": target}
    return runner.invoke(
        [
            *command,
            *(f"--{name}={path}" for name, path in paths.items()),
            f"--vars={json.dumps(variables, ensure_ascii=False)}",
            # Spelled out, so that DBT_* variables meant for the user's own dbt projects do not apply.
            *("--profile=liftgate", "--target=duckdb", "--no-send-anonymous-usage-stats", "--partial-parse"),
            *("--log-level=none", "--log-level-file=none"),
        ]
    )


def _failure(message: str) -> Exception:
    for line in message.splitlines():
        if any(fault in line for fault in (*MACHINE_FAULTS, "No space left", "File too large")):
            return out_of_room(RuntimeError(line))
    return RuntimeError(f"dbt failed: {message}")
