"""Fields inside a column, such as `properties.amount`: in JSON, a Parquet struct or map, or JSON text in a cell."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from duckdb import DuckDBPyConnection as Connection

from liftgate.design.log_columns import column_key
from liftgate.ingest.readers import MAX_COLUMNS, Batch, Column, json_pointer
from liftgate.sql import identifier


def with_nested(connection: Connection, batch: Batch, wanted: Iterable[str]) -> Batch:
    """Adds the fields of each column that a wanted name lies in. A field's name is then matched as a column's is."""
    keys = {column_key(name) for name in wanted}
    names = {file_id: list(given) for file_id, given in batch.names.items()}
    pending, nested, taken = list(batch.columns), [], {column.name for column in batch.columns}
    while pending:
        parent = pending.pop()
        if not any(key.startswith(f"{column_key(parent.name)}.") for key in keys):
            continue
        for field, file_ids in _fields(connection, batch, parent, keys):
            # Where another file of the batch has a flat column of this name, a space tells the two apart.
            field = replace(field, name=f"{field.name} ") if field.name in taken else field
            nested.append(field)
            pending.append(field)
            for file_id in file_ids:
                names[file_id].append(field.name)
    return replace(batch, nested=nested, names=names) if nested else batch


def _fields(connection: Connection, batch: Batch, parent: Column, keys: set[str]) -> list[tuple[Column, list[int]]]:
    """Each with the files that have it."""
    if parent.type.startswith("STRUCT") and not parent.type.endswith("]"):
        members = connection.execute(f"describe select unnest({parent.sql}) from {batch.relation}").fetchall()
        return [
            (Column(f"{parent.name}.{name}", f"({parent.sql}).{identifier(name)}", type_), list(batch.files))
            for name, type_, *_ in members
        ]
    json = parent.sql if parent.type in ("VARCHAR", "JSON") else f"to_json({parent.sql})"
    files: dict[str, list[int]] = defaultdict(list)
    for key, file_id in connection.execute(f"""
        select distinct unnest(keys), file_id from (select distinct file_id, try(json_keys({json})) as keys
        from {batch.relation}) order by all
    """).fetchall():
        name = column_key(f"{parent.name}.{key}")
        # The others serve only to suggest a name, and an object may have a key for each user.
        if len(files) < MAX_COLUMNS or any(f"{wanted}.".startswith(f"{name}.") for wanted in keys):
            files[key].append(file_id)
    return [
        (Column(f"{parent.name}.{key}", f"try(json_extract_string({json}, {json_pointer(key)}))", is_json=True), ids)
        for key, ids in files.items()
    ]
