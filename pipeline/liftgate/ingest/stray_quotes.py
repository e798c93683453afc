"""Rows of a CSV file that two stray quotes have joined. The result is valid CSV, so the reader cannot tell."""

from liftgate.sql import identifier

PROBLEM = "the line is not valid CSV: a stray quote has joined it to the lines beside it"
TIME = r'^[ "]*(\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{2,4}|\d{8}T|\d{10})'


def joined_rows(table: str, names: list[str]) -> str:
    """A query for the `row_id` and the `lines` of each.

    A cell may rightly have several lines. They are taken for rows when a later line has a whole row's cells with a
    time in its place, or when every line has exactly a row's cells and none of the later ones reads as prose.
    """
    cells, width = ", ".join(f"coalesce({identifier(name)}, '')" for name in names), len(names)
    return rf"""
        with split as (
            select
                row_id,
                list_filter(range(1, {width + 1}), lambda k: regexp_matches(cells[k], '{TIME}')) as times,
                list_reduce(cells, lambda so_far, cell: so_far || delimiter || cell) as written,
                regexp_extract_all(written, '[^\r\n]+') as lines,
                list_transform(lines, lambda line: string_split(line, delimiter)) as parts
            from (select rowid as row_id, [{cells}] as cells from {table} where {has_line_end(names)}),
                unnest([',', ';', chr(9), '|']) as delimiters(delimiter)
        )
        select distinct on (row_id) row_id, lines from split
        where len(lines) > 1 and (
            list_bool_or([
                len(part) >= {width} and list_bool_or([regexp_matches(part[k], '{TIME}') for k in times])
                for part in parts[2:]
            ]) and len(parts[1]) >= {width}
            or list_bool_and([len(part) = {width} for part in parts])
            and list_bool_and([not contains(part[1], ' ') and not prefix(part[2], ' ') for part in parts[2:]])
        )
        order by row_id, lines
    """


def has_line_end(names: list[str]) -> str:
    return rf"regexp_matches(concat({', '.join(map(identifier, names))}), '[\r\n]')"
