"""What a run asks of an engine. Queries given to one are in the SQL that both engines share."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

import pyarrow as pa

from liftgate.design.project import Project
from liftgate.ingest.readers import Files
from liftgate.ingest.typed_rows import Reading
from liftgate.logs.files import LogFile, empty_paths, find_files
from liftgate.warehouse.working import Connection, WorkingDatabase

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Engine(ABC):
    """Use it only while holding the project's lock. A `connection` is always to the working database."""

    exposures_in_a_batch: int | None = None
    """How many to build at a time. None leaves that to the engine."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.database = WorkingDatabase(project)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self.database.connect() as connection:
            yield connection

    def close(self) -> None:
        self.database.close()

    def discard(self) -> None:
        """Deletes every copy of the logs' rows. The next run reads them anew."""
        for folder in (self.database.folder.parent, self.project.folder.spark_warehouse):
            shutil.rmtree(folder, ignore_errors=True)

    def find_files(self, log: str, *, copies: bool = True) -> list[LogFile]:
        return find_files(self.project, log, copies=copies)

    def empty_paths(self, log: str) -> list[str]:
        return empty_paths(self.project, log)

    def copies_of_remote_files(self, log: str) -> Iterator[LogFile]:
        """Each lasts until the next is asked for."""
        return iter(())

    def each(self, ask: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
        """Run a function that only queries this engine on each item, at once if that is quicker."""
        return list(map(ask, items))

    @abstractmethod
    def checksum(self, file: LogFile) -> str:
        """A file whose checksum stays the same is not read again."""

    @abstractmethod
    def add_files(self, connection: Connection, reading: Reading, files: Files) -> dict[int, list[str]]:
        """Stores their rows, and counts them in raw.file_slots. Returns the columns of each file."""

    @abstractmethod
    def remove_files(self, connection: Connection, log: str, file_ids: list[int]) -> None:
        """Takes their rows out of the raw table."""

    @abstractmethod
    def start_build(self, connection: Connection) -> None:
        """Puts the working database's plan, which is now whole, where the models can read it."""

    @abstractmethod
    def finish_build(self, connection: Connection) -> None:
        """Runs in the transaction that records the build."""

    @abstractmethod
    def dbt_variables(self) -> dict[str, Any]:
        """Those that the engine's profile reads."""

    @abstractmethod
    def build_failure(self, message: str) -> Exception:
        """What to raise when a model fails."""

    @abstractmethod
    def rows(self, query: str) -> list[dict[str, Any]]: ...

    @abstractmethod
    def table(self, query: str) -> pa.Table: ...

    @abstractmethod
    def scratch(self, name: str, query: str) -> AbstractContextManager[str]:
        """Keep a query's rows for the length of the block, and give the name by which other queries read them."""

    @abstractmethod
    def require_views(self, connection: Connection) -> None:
        """Make the built models that are views readable."""

    @abstractmethod
    def map_rows(self, query: str, convert: Callable[[pa.RecordBatch], pa.RecordBatch], schema: pa.Schema) -> pa.Table:
        """Runs Python where the rows are, and fetches only what it gives."""

    @abstractmethod
    def model_tables(self) -> list[str]:
        """The built models that are not views."""

    @abstractmethod
    def publishing_user_sums(
        self, connection: Connection, columns: dict[str, str], queries: Sequence[str]
    ) -> AbstractContextManager[None]:
        """Writes the rows of the queries, which name some of the typed columns. They show if the block succeeds."""

    @abstractmethod
    def literal(self, text: str) -> str: ...

    @abstractmethod
    def identifier(self, name: str) -> str: ...

    @abstractmethod
    def commonest(self, column: str, rows: str, count: int) -> str:
        """A query for about the commonest values of a column. `rows` follows `from`."""
