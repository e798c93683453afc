"""What an erasure will change."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date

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
        changed = (row for rows, _ in self.changed.values() for row in rows)
        return len(self.dropped.strays) + len({*self.dropped.rows, *changed})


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
    unit: str | None = None
    """The key of the column by which rows are found, unless that is the user's."""
    turns: set[str] = field(default_factory=set)
    """The invocation ids that go. With the next two, this says what to erase from exported label sheets."""
    blot: Callable[[str], str] | None = None
    text_before: date | None = None

    def edits(self, project: Project) -> Iterator[Edit]:
        """One file at a time. An edit can be saved until the next is asked for."""
        further = [self.unit] if self.unit else []
        with connected(project) as connection:
            for log, file in self.files:
                editable = EditableFile(connection, log, file, project.settings.of_log(log), further)
                if (edit := self.edit(editable)).rows:
                    yield edit
