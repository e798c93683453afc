"""Where each row that the reader gave stands in a text file, so that it alone can be changed."""

import gzip
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

from liftgate.design.log_columns import column_key
from liftgate.design.settings import LogSettings
from liftgate.ingest.text_files import is_gzipped
from liftgate.logs.files import LogFile
from liftgate.warehouse.privacy.mentions import JSON_STRING

Change = Callable[[str], str | None]
CODECS = {
    "utf-8": ("utf-8", "surrogateescape"),
    "utf-16": ("utf-16-le", "surrogatepass"),
    **dict.fromkeys(("latin-1", "windows-1252"), ("cp1252", "surrogateescape")),
}
LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
JSON_PAIR = re.compile(rf"({JSON_STRING})\s*:\s*(?=({JSON_STRING}|[-+.\w]+))")


def read_text(file: LogFile, settings: LogSettings) -> str:
    """`to_bytes` gives back the same bytes."""
    data = file.path.read_bytes()
    return (gzip.decompress(data) if is_gzipped(file) else data).decode(*CODECS[settings.encoding])


def to_bytes(text: str, file: LogFile, settings: LogSettings) -> bytes:
    data = text.encode(*CODECS[settings.encoding])
    return gzip.compress(data) if is_gzipped(file) else data


@dataclass(frozen=True)
class Stray:
    """Text that the reader gave no row for, such as the header or a line that was cut short."""

    span: tuple[int, int]
    text: str
    values: dict[str, list[str]]
    """What each column may hold here, by its key. The likeliest comes first."""
    is_one_row: bool


@dataclass
class Lines:
    text: str
    rows: list[tuple[int, int]] = field(default_factory=list)
    strays: list[Stray] = field(default_factory=list)
    joined: set[int] = field(default_factory=set)
    """The rows that seem to be several, which stray quotes made one."""
    is_array: bool = False

    @property
    def start(self) -> int:
        return int(self.text.startswith("\ufeff"))

    def number(self, span: tuple[int, int]) -> int:
        return len(LINE.findall(self.text[: span[0]]))

    def changed(self, row: int, changes: Mapping[str, Change]) -> str:
        raise NotImplementedError

    def replacing(self, replacements: Mapping[tuple[int, int], str]) -> str:
        parts, taken = [], 0
        for (start, end), new in sorted(replacements.items()):
            parts += [self.text[taken:start], new]
            taken = end
        return "".join([*parts, self.text[taken:]])


class JsonLines(Lines):
    def __init__(self, text: str, read: Sequence[str]) -> None:
        super().__init__(text)
        # Taking a line out of an array could leave a comma behind.
        self.is_array = is_array = text[self.start :].lstrip().startswith("[") and text.rstrip().endswith("]")
        for line in LINE.finditer(text, self.start):
            if not is_array and len(self.rows) < len(read) and line[1] == read[len(self.rows)]:
                self.rows.append(line.span())
            elif line[1].strip():
                found: dict[str, list[str]] = {}
                for key, value in JSON_PAIR.findall(line[1]):
                    found.setdefault(column_key(_decoded(key)), []).append(_decoded(value))
                is_one = not is_array and line[1].lstrip().rfind("{") == 0
                self.strays.append(Stray(line.span(), line[1], found, is_one))

    def changed(self, row: int, changes: Mapping[str, Change]) -> str:
        line, at, key = self.text[slice(*self.rows[row])], 0, re.compile(rf"({JSON_STRING})\s*:\s*")
        while found := key.search(line, at):
            value, at = json.JSONDecoder().raw_decode(line, found.end())
            if (change := changes.get(json.loads(found[1]))) and value is not None:
                given = line[found.end() : at]
                new = change(value if isinstance(value, str) else given)
                if not (new and given[0] in "{[" and new[0] == given[0]):
                    new = json.dumps(new, ensure_ascii=given.isascii() or "\\u" in given)
                line, at = line[: found.end()] + new + line[at:], found.end() + len(new)
        return line


def _decoded(token: str) -> str:
    try:
        return str(json.loads(token)) if token.startswith('"') else token
    except ValueError:
        return token.strip('"')


class CsvLines(Lines):
    def __init__(self, text: str, names: list[str], times: list[str], delimiter: str, escape: str) -> None:
        super().__init__(text)
        self.names, self.times, self.delimiter, self.escape = names, times, delimiter, escape
        inside = r'(?:[^"]++|"")*+' if escape == '"' else r'(?:[^"\\]++|\\.)*+'
        ends = re.escape(delimiter) + r"\r\n"
        self._cell = re.compile(rf'(?s)( ?"({inside})" *(?![^{ends}])|[^{ends}]*)(\r\n|[{ends}]|\Z)')

    @classmethod
    def giving(cls, text: str, names: list[str], times: list[str], read: Sequence[Sequence[str | None]]) -> "CsvLines":
        """In the dialect that gives the reader's rows. If none does, every line is a stray."""
        header = LINE.findall(text[:10_000].lstrip())[0]
        delimiters = sorted(",;\t|", key=header.count, reverse=True)
        for delimiter, escape in product(delimiters, '"\\'):
            lines = cls(text, names, times, delimiter, escape)
            lines._match(read)
            if len(lines.rows) == len(read):
                return lines
        lines = cls(text, names, times, delimiters[0], '"')
        lines.strays = list(lines._split((lines.start, len(text))))
        return lines

    def _cells(self, at: int) -> Iterator[re.Match[str]]:
        while found := self._cell.match(self.text, at):
            yield found
            if found[3] != self.delimiter:
                return
            at = found.end()

    def _value(self, cell: re.Match[str]) -> str:
        if cell[2] is None:
            return cell[1]
        return cell[2].replace('""', '"') if self.escape == '"' else re.sub(r'\\(["\\])', r"\1", cell[2])

    def _match(self, read: Sequence[Sequence[str | None]]) -> None:
        at, width = self.start, len(self.names)
        while at < len(self.text):
            cells = list(self._cells(at))
            span, text = (at, cells[-1].end()), self.text[at : cells[-1].end(1)]
            found, is_one_line = [self._value(cell) for cell in cells], not re.search(r"[\r\n]", text)
            wanted = [value or "" for value in read[len(self.rows)]] if len(self.rows) < len(read) else None
            if found[:width] == wanted and not any(found[width:]):
                if not is_one_line and self._is_several(text, found):
                    self.joined.add(len(self.rows))
                    self.strays += self._split(span)
                self.rows.append(span)
            elif not is_one_line:
                self.strays += self._split(span)
            elif text.strip():
                is_closed = not any(cell[2] is None and cell[1].startswith('"') for cell in cells)
                is_one = is_closed and len(found) < max(2 * width - 1, width + 2)
                self.strays.append(Stray(span, text, self._candidates(found, is_one), is_one))
            at = span[1]

    def _is_several(self, text: str, values: list[str]) -> bool:
        """Whether two of a row's lines each have a row's cells, with a time in its place."""
        places = [self.names.index(name) for name in self.times]
        lines = [line.split(self.delimiter) for line in LINE.findall(text)]
        whole = (cells for cells in lines if len(cells) >= len(self.names))
        return sum(all(_shape(cells[at]) == _shape(values[at]) for at in places) for cells in whole) > 1

    def _split(self, span: tuple[int, int]) -> Iterator[Stray]:
        for line in LINE.finditer(self.text, *span):
            cells = [cell.strip('"') for cell in line[1].split(self.delimiter)]
            yield Stray(line.span(), line[1], self._candidates(cells, True), False)

    def _candidates(self, cells: list[str], is_one: bool) -> dict[str, list[str]]:
        """A cell too many or too few may have moved any but the first."""
        shift, found = len(cells) - len(self.names), {}
        for at, name in enumerate(self.names):
            moved = cells[max(0, at + min(shift, 0)) : at + max(shift, 0) + 1] if at or not is_one else []
            found[column_key(name)] = list(dict.fromkeys([cells[at] if at < len(cells) else "", *moved]))
        return found

    def changed(self, row: int, changes: Mapping[str, Change]) -> str:
        parts = []
        for at, cell in enumerate(self._cells(self.rows[row][0])):
            text = cell[1]
            if at < len(self.names) and (change := changes.get(self.names[at])):
                text = change(self._value(cell)) or ""
                if text and cell[2] is not None:
                    escaped = (self.escape + letter if letter in ('"', self.escape) else letter for letter in text)
                    text = '"' + "".join(escaped) + '"'
            parts += [text, cell[3]]
        return "".join(parts)


def _shape(time: str) -> str:
    return re.sub(r"\d+", "0", time.strip('" '))[:5]
