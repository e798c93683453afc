"""The query that turns a batch of files into the rows of a raw table, unusable ones marked with their problem."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from liftgate.design.costs import UNFINISHED
from liftgate.design.log_columns import LOG_COLUMNS, REQUIRED_COLUMNS, USER_LOGS, column_key
from liftgate.design.settings import LogSettings
from liftgate.ingest import values
from liftgate.ingest.raw_tables import OWNERS, own_columns
from liftgate.ingest.readers import Batch, Column
from liftgate.ingest.sources import Sources
from liftgate.logs.hashing import salted_hash_sql
from liftgate.logs.marks import NOT_KEPT, PROBLEM
from liftgate.logs.records import SESSION, TURN, unit_mark
from liftgate.sql import literal

SLOT_US = 15 * 60 * 1_000_000
DATE_NEEDS_FORMAT = "ts is a date in a form other than year-month-day"
ISO_DATE = r"^\d{4}-\d\d-\d\d.*[^Mm]$"
# 03/04/2026, 3.4.26, 4 Mar 2026 or March 4, 2026.
LOCAL_DATE = r"(?i)^\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4}|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d\d"
EXCLUDED = "excluded"
"""The `problem` of a row that the log's `where` leaves out. Such a row is counted, but is not unusable."""
JOINING_IDS = ("user_id", "session_id", "invocation_id", "call_id", "event_id")
"""These are compared in their usual spelling."""
KEYED_IDS = ("session_id", "call_id", "event_id")
"""Only their keys are compared, which spares spelling each one anew."""
USER_HASH = "user_hash"
"""A further column of a shadow's trials, by which a user's pairs are found."""
ARGUMENTS_NOT_KEPT = "its arguments are read, but were not kept: set traces.transcripts, or import with --transcripts"

DATE_FOLDERS = ("date", "dt", "ds", "year", "month", "day", "hour")
"""Folders such as day=2026-03-02 repeat what `ts` says, and keeping that in every row would slow each run."""
MOST_TRAITS = 30
EXAMPLE_LENGTH = 300
FILE_SLOTS = f"""
    select '{{log}}' as log, file_id, slot, problem,
        count(*) as row_count, min(left(example, {EXAMPLE_LENGTH})) as example
    from raw.{{log}} where file_id >= {{first_id}} group by all
"""


@dataclass(frozen=True)
class Reading:
    """How the files of a log are read."""

    log: str
    settings: LogSettings
    attributes: list[str]
    """The keys of the further columns to store."""
    forgotten: list[tuple[str, str]]
    """The salt and the hash of each user whose rows are left out."""
    arguments: list[str] = field(default_factory=list)
    """The arguments of tools to store."""
    units: list[str] = field(default_factory=list)
    """The keys of the columns that designs take as their unit."""
    by_user_only: bool = False
    """Whether a forgotten turn's rows are kept unless they name its user or have further columns. Hashing is slow."""

    @property
    def further(self) -> list[str]:
        return [*self.attributes, *self.units]


def _key(text: str) -> str:
    # DuckDB's own hash() is faster, but collides on one in seven ids such as user0001-ses0001.
    return f"(md5_number({text}) >> 65)::bigint"


def _id_key(name: str) -> str:
    """Return SQL for a key that all spellings of an id share. hash() is sound on a UUID, which is two numbers."""
    of_text = _key(values.as_id(f"{name}_read"))
    return f"case when {name}_uuid is null then {of_text} else (hash({name}_uuid) >> 1)::bigint end"


class TypedRows:
    """Each column NAME passes through NAME_given, NAME_present (not spelled as null) and NAME_read."""

    def __init__(self, reading: Reading, batch: Batch) -> None:
        self.log, self.batch, self.settings = reading.log, batch, reading.settings
        self.attributes, self.forgotten, self.arguments = reading.attributes, reading.forgotten, reading.arguments
        self.kinds, self.units, self.by_user_only = LOG_COLUMNS[self.log], reading.units, reading.by_user_only
        self.sources = Sources(batch, self.settings)
        self.columns = {name: self.sources.find(name) for name in self.kinds}

    @property
    def names_users(self) -> bool:
        return "user_id" in self.kinds and self.columns["user_id"].sql != literal(None)

    def user_ids(self) -> str:
        """Return a query for each spelling of a user's id, with the usual one."""
        spellings = f"select distinct user_id_read from ({self._typed()}) where user_id_read is not null"
        return f"select user_id_read, {values.usual_spelling('user_id_read')} as user_id from ({spellings})"

    def raw_rows(self, numbering: str | None = None) -> str:
        """`numbering` has the rows of `user_ids`, each with a user_key. Without it, the id itself is the key."""
        users, columns = "", self._raw_columns()
        if numbering and self.names_users:
            users = (
                f"left join (select user_id_read, user_key, user_id as usual_id from {numbering}) using (user_id_read)"
            )
            numbered = {"user_key": "user_key", "user_spelling": "nullif(user_id_read, usual_id)"}
            columns = {name: numbered.get(name, sql) for name, sql in columns.items()}
        # A fact without a time has always held, so a change to it reaches every day.
        timeless = "case when ts_present is null then 0 end" if self.log == "attributes" else "null"
        return f"""
            select
                file_id,
                problem,
                {self._example()} as example,
                ts as ts_us,
                coalesce(ts // {SLOT_US}, {timeless}) as slot,
                {", ".join(f"{sql} as {name}" for name, sql in columns.items())}
            from (select *, {self._problem()} as problem from ({self._typed()}) {users})
        """

    def _example(self) -> str:
        """An unusable row as text. A broken call or score is kept whole, for golden sets to search for their ids."""
        if self.log == "transcripts":
            # An example is published, and text must not be.
            shown = "concat_ws(', ', 'invocation_id=' || invocation_id_present, 'ts=' || ts_present::varchar)"
            return f"case when problem is not null then left({shown}, {EXAMPLE_LENGTH}) end"
        shown = ", ".join(f"'{name}=' || {name}_present::varchar" for name in self.kinds)
        whole = "when malformed is not null then line" if "invocation_id" in REQUIRED_COLUMNS[self.log] else ""
        line = f"case when problem != '{EXCLUDED}' then line end"
        start = f"left(coalesce({line}, concat_ws(', ', {shown})), {EXAMPLE_LENGTH})"
        return f"case {whole} when problem is not null then {start} end"

    def _raw_columns(self) -> dict[str, str]:
        """A column is stored as it was logged, unless it is derived here."""
        is_ok = f"coalesce(status in ({', '.join(map(literal, self.settings.successes))}), true)"
        names_owner = "coalesce(user_id_read, session_id_read) is not null"
        derived = {
            "user_key": "user_id",
            "user_spelling": "nullif(user_id_read, user_id)",
            **{name: f"{name}_read" for name in JOINING_IDS},
            "own_invocation_id": f"case when {names_owner} then invocation_id_read end",
            "logged_status": "status",
            "further": self._further_columns(),
            "session_key": "coalesce(session_id, 0)",
            "invocation_key": _key("invocation_id"),
            "is_ok": is_ok,
            "attributes": self._attributes(),
        }
        if self.log == "exposures":
            derived["experiment"] = "case when coalesce(arm, assigned_arm) is not null then experiment end"
            derived |= {"arm": "coalesce(arm, assigned_arm)", "unit_ids": self._unit_ids(), "traits": self._traits()}
        elif self.log == "trials":
            is_named = "coalesce(trial, invocation_id) is not null"
            derived["row_key"] = f"case when {is_named} then {self._key_of_values()} end"
        elif self.log == "outcomes":
            derived["row_key"] = f"coalesce(event_id, {self._key_of_values()})"
        elif self.log in OWNERS:
            # A retry often keeps the id of the call that failed, yet both calls happened.
            derived["row_key"] = f"coalesce(xor(call_id, (not {is_ok})::bigint), {self._key_of_values()})"
        if self.log.endswith("_calls"):
            # No turn has an empty id, so such a call is placed by its user or its session.
            derived["invocation_key"] = _key(f"coalesce(invocation_id, case when {names_owner} then '' end)")
        if self.log == "model_calls":
            # Any other status only sets is_ok, so copies that spell it differently do not conflict.
            derived["status"] = f"case when status = {literal(UNFINISHED)} then status end"
        if self.log == "tool_calls":
            derived["arguments"] = self._arguments()
        return {name: derived.get(name, name) for name in own_columns(self.log)}

    def _typed(self) -> str:
        return f"from ({self.with_forgotten()}) where not is_forgotten"

    def with_forgotten(self) -> str:
        """Return a query for all typed rows, which has `is_forgotten`."""
        given, present, read, uuids, typed = [], [], [], [], []
        for name, kind in self.kinds.items():
            source, value = self.columns[name], f"{name}_present"
            native = values.is_native(kind, source.type)
            type_ = source.type if native else "VARCHAR"
            given.append(f"{source.sql if native else values.as_text(source.sql, source.type)} as {name}_given")
            present.append(
                f"{f'{name}_given' if native else values.without_nulls(f'{name}_given', self.settings)} as {value}"
            )
            if kind == "time":
                # Parsing takes a while to plan, even for a column that no file has.
                instant = (
                    "null::bigint" if source.sql == literal(None) else values.as_instant(value, type_, self.settings)
                )
                read.append(f"{instant} as {name}_read")
                is_in_range = f"{name}_read between {values.FIRST_US} and {values.LAST_US}"
                typed.append(f"case when {is_in_range} then {name}_read end as {name}")
            elif kind in ("number", "count"):
                number = values.as_number(value, type_, self.settings, may_be_number=source.is_json)
                read.append(f"{number} as {name}_read")
                # Adding 0 turns -0.0 into 0.0. Data frames write NaN for a missing number.
                number = (
                    f"case when abs({name}_read) < {'1e12' if kind == 'count' else '1e50'} then {name}_read + 0 end"
                )
                typed.append(f"{number} as {name}")
            elif name.endswith("_id"):
                read.append(f"{value if self.batch.format == 'parquet' else values.as_id(value)} as {name}_read")
                id_ = values.usual_spelling(f"{name}_read") if name in JOINING_IDS else f"{name}_read"
                if name in KEYED_IDS:
                    uuids.append(f"{values.as_uuid(f'{name}_read')} as {name}_uuid")
                    id_ = _id_key(name)
                typed.append(f"{id_} as {name}")
            else:
                typed.append(f"lower({value}) as {name}" if kind == "name" else f"{value} as {name}")
        query = values.layered(self.batch.relation, given, present, read, uuids, typed)
        hashes: dict[str, list[str]] = defaultdict(list)
        for salt, hash_ in self.forgotten:
            hashes[salt].append(literal(hash_))
        tests = (
            f"coalesce({salted_hash_sql(salt, mark)} in ({', '.join(listed)}), false)"
            for salt, listed in hashes.items()
            for mark in self._marks()
        )
        return f"select *, {' or '.join(['false', *tests])} as is_forgotten from {query}"

    def _marks(self) -> list[str]:
        """Return SQL for each value whose hash tells a forgotten user's row."""
        if self.log in USER_LOGS or (self.by_user_only and not self._unread_columns()):
            units = (f"{literal(unit_mark(unit))} || {values.usual_spelling(id_)}" for unit, id_ in self._units())
            # An id that was forgotten before spellings were joined is known only as it was spelled.
            return ["user_id", "nullif(user_id_read, user_id)", *units]
        turns = ["case_id", self._further(USER_HASH)] if self.log == "trials" else ["invocation_id"]
        marks = [*(f"'{TURN}' || {turn}" for turn in turns), values.usual_spelling(f"({self._further('user_id')})")]
        if self.log.endswith("_calls"):
            session = values.usual_spelling("session_id_read")
            marks.append(f"case when user_id is null then '{SESSION}' || {session} end")
        return marks

    def _problem(self) -> str:
        setting = f"logs.{self.log}"
        rules = {
            f"{name}_present is null": f"{name} is missing"
            for name in REQUIRED_COLUMNS[self.log]
            if self.kinds[name] != "name" or self.log != "exposures"
        }
        if self.log.endswith("_calls"):
            del rules["invocation_id_present is null"]
            names_none = "coalesce(invocation_id_present, user_id_present, session_id_present) is null"
            rules = {names_none: "invocation_id is missing"} | rules
        if self.log == "scores":
            del rules["invocation_id_present is null"]
            names_none = "invocation_id_present is null and (user_id_present is null or session_id_present is null)"
            rules = {names_none: "invocation_id is missing, and so is the user_id or the session_id"} | rules
        abbreviated = values.abbreviates_zone("ts_present::varchar", self.settings)
        is_iso = f"regexp_matches(ts_present::varchar, '{ISO_DATE}')"
        names_zone = "true" if "%Z" in (self.settings.timestamp_format or "") else is_iso
        rules[f"ts is null and {abbreviated} and {names_zone}"] = (
            "ts names its zone by an abbreviation, which can mean several zones: write an offset such as +01:00"
        )
        rules[f"ts is null and regexp_matches(ts_present::varchar, {literal(LOCAL_DATE)})"] = (
            f"{DATE_NEEDS_FORMAT}: set {setting}.timestamp_format in liftgate.yaml"
        )
        for name, kind in self.kinds.items():
            if kind == "time":
                rules[f"{name} is null and {name}_present is not null"] = (
                    f"{name} is neither an ISO time nor an epoch number of the years 1980 to 2199"
                )
            elif kind in ("number", "count"):
                rules |= self._number_rules(name, whole=kind == "count")
            elif self.batch.format == "csv" and (kind == "name" or name.endswith("_id")):
                text = name if kind == "name" else f"{name}_read"
                rules[f"contains({text}, chr(10))"] = f"{name} has a line break: a stray quote may have joined rows"
                rules[f"regexp_full_match({text}, '\\d[.,]\\d+E\\+\\d+')"] = f"{name} was rounded by a spreadsheet"
        if self.log == "model_calls":
            rules["cached_tokens > coalesce(input_tokens, 0)"] = "cached_tokens exceeds input_tokens, which includes it"
            rules["reasoning_tokens > output_tokens"] = "reasoning_tokens exceeds output_tokens, which includes it"
            rules["coalesce(cached_tokens, 0) + cache_write_tokens > coalesce(input_tokens, 0)"] = (
                "cache_write_tokens and cached_tokens exceed input_tokens, which includes them"
            )
        if self.log == "exposures" and (logged := self.sources.files_holding("experiment")):
            # Where the experiment is a constant, a row without an arm is a turn outside the test.
            in_file = "true" if len(logged) == len(self.batch.files) else f"file_id in {logged}"
            rules[f"experiment is not null and arm is null and assigned_arm is null and {in_file}"] = (
                "arm is missing, though the row names an experiment"
            )
        cases = " ".join(f"when {condition} then {literal(problem)}" for condition, problem in rules.items())
        if self.settings.where:
            # What `where` plainly leaves out need not be usable. Where it cannot tell, the row's fault may be why.
            cases = f"when not is_wanted then '{EXCLUDED}' {cases} when is_wanted is null then '{EXCLUDED}'"
        if self.log == "tool_calls" and self._reads_arguments():
            # A filter on arguments that are not there would match nothing, and its contract would pass.
            cases = f"when {self._further('arguments')} = '{NOT_KEPT}' then '{ARGUMENTS_NOT_KEPT}' {cases}"
        known = self._further(PROBLEM)
        return f"case when malformed is not null then malformed when {known} is not null then {known} {cases} end"

    def _reads_arguments(self) -> bool:
        in_expressions = (column for expression in self.settings.expressions.values() for column in expression.columns)
        names = (*self.attributes, *self.settings.columns.values(), *in_expressions)
        return any(column_key(name).partition(".")[0] == "arguments" for name in names)

    def _further(self, name: str) -> str:
        """Return SQL for a further column's text. It is found apart, so that it stays a part of the row's key."""
        source = Sources(self.batch, self.settings).find(name)
        return values.as_text(source.sql, source.type)

    def _number_rules(self, name: str, *, whole: bool) -> dict[str, str]:
        rules = {f"{name} is null and not isnan({name}_read)": f"{name} is too large"}
        if not values.is_native("number", self.columns[name].type):
            unread = f"{name}_present is not null and {name}_read is null"
            separators = f"{name} has separators: set logs.{self.log}.decimal_separator in liftgate.yaml"
            rules[f"{unread} and regexp_full_match({name}_present, '-?\\d[\\d., ]*')"] = separators
            if self.batch.format == "csv" and not whole and not self.settings.decimal_separator:
                rules[self._may_group_thousands(name)] = separators
            rules[unread] = f"{name} is not a number: if it means none, add it to logs.{self.log}.null_values"
        if name not in ("value", "score"):
            rules[f"{name} < 0"] = f"{name} is negative"
        if whole:
            rules[f"{name} != floor({name})"] = f"{name} is not a whole number"
        return rules

    def _may_group_thousands(self, name: str) -> str:
        """In a file that has 12,5 in this column, 1.234 may well be 1234."""
        has_comma = rf"regexp_full_match({self.columns[name].sql}, ' *-?[\d.]+,\d\d? *')"
        files = f"select file_id from {self.batch.relation} where {has_comma}"
        return rf"file_id in ({files}) and regexp_full_match({name}_present, '-?[1-9]\d{{0,2}}\.\d{{3}}')"

    def _text(self, sql: str, type_: str) -> str:
        return values.without_nulls(values.as_text(sql, type_), self.settings)

    def _attributes(self) -> str:
        # Found apart, so that they stay a part of the row's key.
        sources = Sources(self.batch, self.settings)
        texts = [values.as_further(sources.find(name), self.settings) for name in self.attributes]
        return f"[{', '.join(texts)}]" if texts else "null::varchar[]"

    def _unread_columns(self) -> list[Column]:
        return [column for column in self.batch.columns if column.name not in self.sources.used]

    def _further_columns(self) -> str:
        known = {column_key(name) for name in (*self.kinds, PROBLEM)}
        columns = {column_key(column.name): column for column in self._unread_columns()}
        in_folders = {name for file in self.batch.files.values() for name in file.hive_values}
        names = [column.name for column in columns.values()]
        names += sorted(name for name in in_folders if column_key(name) not in {*columns, *DATE_FOLDERS})
        # Lines of JSON may spell one column in several ways.
        found = map(Sources(self.batch, self.settings).find, names)
        columns = {column_key(column.name): column for column in found} | self.batch.computed
        pairs = [
            f"{literal(column.name)}, {values.as_further(column, self.settings)}"
            for key, column in columns.items()
            if key not in known
        ]
        return f"json_object({', '.join(pairs)})::varchar" if pairs else "null::varchar"

    def _units(self) -> list[tuple[str, str]]:
        """Each unit's key, and SQL for its id."""
        found = {unit: Sources(self.batch, self.settings).find(unit) for unit in self.units}
        return [(unit, values.as_id(self._text(one.sql, one.type))) for unit, one in found.items()]

    def _unit_ids(self) -> str:
        ids = [id_ for _, id_ in self._units()]
        return f"[{', '.join(f'{values.usual_spelling(one)}, {one}' for one in ids)}]" if ids else "null::varchar[]"

    def _traits(self) -> str:
        """As `unit_groups` in warehouse/summaries/units.py reads them."""
        further = [column for column in self._unread_columns() if values.is_id_like(column.type)]
        traits = [
            f"case when {one.sql} is not null and {one.sql}::varchar != '' then "
            f"{literal(re.sub(r'[;=]', ' ', one.name.strip().lower()) + '=')} || (hash({one.sql}::varchar) >> 32) end"
            for one in further[:MOST_TRAITS]
        ]
        return f"concat_ws(';', {', '.join(traits)})" if traits else "null::varchar"

    def _arguments(self) -> str:
        """Only the numbers that a design's boundaries name are kept."""
        if not self.arguments:
            return "null::double[]"
        # Found apart, so that it stays a part of the row's key.
        source = Sources(self.batch, self.settings).find("arguments")
        json = source.sql if source.type == "VARCHAR" else f"to_json({source.sql})"
        pointers = (literal("/" + name.replace(".", "/")) for name in self.arguments)
        return f"[{', '.join(f'try(json_extract_string({json}, {at})::double)' for at in pointers)}]"

    def _key_of_values(self) -> str:
        """Return SQL for the key of a row without an id, whatever the order, types and empty columns of its file."""
        further = self._unread_columns()
        parts = [f"'{name}=' || {name}" for name in self.kinds]
        parts += [
            f"{literal(column_key(column.name) + '=')} || {self._text(column.sql, column.type)}"
            for column in sorted(further, key=lambda column: column_key(column.name))
        ]
        return _key(f"concat_ws(chr(31), {', '.join(parts)})")
