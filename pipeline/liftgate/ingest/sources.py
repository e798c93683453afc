"""Where a batch holds each column: computed, in its files, in their `name=value` folders, or as a constant."""

from collections import defaultdict

from liftgate.design.log_columns import column_key
from liftgate.design.settings import LogSettings
from liftgate.ingest.readers import Batch, Column
from liftgate.sql import literal


def mapped_keys(name: str, settings: LogSettings) -> list[str]:
    return [column_key(given) for own, given in settings.columns.items() if column_key(own) == column_key(name)]


def keys_giving(name: str, settings: LogSettings) -> list[str]:
    """Return the keys under which a file may have a column: the one in the settings first, then its own."""
    return [*mapped_keys(name, settings), column_key(name)]


def constant(name: str, settings: LogSettings) -> str | None:
    return next((value for own, value in settings.constants.items() if column_key(own) == column_key(name)), None)


class Sources:
    def __init__(self, batch: Batch, settings: LogSettings) -> None:
        self.batch, self.settings = batch, settings
        self.used: set[str] = set()
        self._columns = {column.name: column for column in (*batch.columns, *batch.nested)}
        self._keys = {name: column_key(name) for name in self._columns}

    def find(self, name: str) -> Column:
        if computed := self.batch.computed.get(column_key(name)):
            return computed
        files_by_sql: dict[str, list[int]] = defaultdict(list)
        type_, is_json = "VARCHAR", False
        for file_ids in self.batch.alike_files:
            if columns := self._in_file(name, file_ids[0]):
                type_, is_json = columns[0].type, columns[0].is_json
                self.used.update(column.name for column in columns)
                sql = f"coalesce({', '.join(column.sql for column in columns if column.type == type_)})"
            else:
                sql = literal(self._outside_file(name, file_ids[0]))
            files_by_sql[sql] += file_ids
        if len(files_by_sql) == 1:
            return Column(name, next(iter(files_by_sql)), type_, is_json)
        cases = " ".join(f"when file_id in {ids} then {sql}" for sql, ids in files_by_sql.items())
        return Column(name, f"case {cases} end", type_, is_json)

    def files_holding(self, name: str) -> list[int]:
        return [file_id for alike in self.batch.alike_files if self._in_file(name, alike[0]) for file_id in alike]

    def files_giving(self, name: str) -> list[int]:
        """Those that hold it, and those that get it in another way."""
        if column_key(name) in self.batch.computed:
            return list(self.batch.files)
        outside = (alike for alike in self.batch.alike_files if self._outside_file(name, alike[0]) is not None)
        return [*self.files_holding(name), *(file_id for alike in outside for file_id in alike)]

    def _in_file(self, name: str, file_id: int) -> list[Column]:
        """Under the name in the settings, else under its own. Lines of JSON may spell it in several ways."""
        for key in keys_giving(name, self.settings):
            if found := [given for given in self.batch.names.get(file_id, ()) if self._keys[given] == key]:
                return [self._columns[given] for given in sorted(found, key=lambda given: given != name)]
        return []

    def _outside_file(self, name: str, file_id: int) -> str | None:
        folders = {column_key(given): value for given, value in self.batch.files[file_id].hive_values.items()}
        keys = keys_giving(name, self.settings)
        return next((folders[key] for key in keys if key in folders), constant(name, self.settings))
