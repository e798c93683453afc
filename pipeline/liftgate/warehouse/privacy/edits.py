"""What an erasure will change."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from liftgate.design.project import Project
from liftgate.logs.files import LogFile
from liftgate.warehouse.privacy.editing import Changed, Dropped, EditableFile
from liftgate.warehouse.privacy.reading import connected


@dataclass(frozen=True)
class Edit:
    file: EditableFile
    dropped: Dropped
    changed: Changed

    @property
    def rows(self) -> int:
        return len(self.dropped.strays) + len(
            set(self.dropped.rows).union(*(rows for rows, _ in self.changed.values()))
        )


@dataclass(frozen=True)
class Erasure:
    edit: Callable[[EditableFile], Edit]
    files: list[tuple[str, LogFile]]
    """Those that may need it, with their log. Any that name the user come last, so that it can be repeated."""
    to_remember: list[str] = field(default_factory=list)
    """What must stay out of results, should it arrive later."""
    to_reread: set[str] = field(default_factory=set)
    """The files that those values make a run read differently, even if no edit changes them."""
    warnings: list[str] = field(default_factory=list)

    def edits(self, project: Project) -> Iterator[Edit]:
        """One file at a time. An edit can be saved until the next is asked for."""
        with connected(project) as connection:
            for log, file in self.files:
                if (edit := self.edit(EditableFile(connection, log, file, project.settings.of_log(log)))).rows:
                    yield edit
