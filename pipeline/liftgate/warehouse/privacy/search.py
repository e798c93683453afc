"""Finding a user's turns, shadow pairs and files, in one pass over the logs."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from liftgate.agent.shadow.sampling import pair_key
from liftgate.design.log_columns import FACT_LOGS
from liftgate.design.project import Project
from liftgate.ingest.batches import log_batches
from liftgate.ingest.readers import Files, blaming
from liftgate.ingest.typed_rows import USER_HASH
from liftgate.ingest.values import usual_spelling
from liftgate.logs.files import LogFile, find_files
from liftgate.logs.forgotten import forgotten_hashes
from liftgate.logs.hashing import salted_hash_sql
from liftgate.logs.ids import spellings
from liftgate.logs.records import TURN, Forgotten, read_records
from liftgate.sql import literal
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.privacy.lines import read_text
from liftgate.warehouse.privacy.mentions import Mentions
from liftgate.warehouse.privacy.reading import IDS, Fields, cell, holds_text
from liftgate.warehouse.working import Connection, scalar

LOGS = ("model_calls", "tool_calls", "scores", "transcripts", "trials", *FACT_LOGS, "outcomes", "exposures")
IS_PAIR = "log = 'trials' and regexp_full_match(case_id, '[0-9a-f]{24}')"
REMOTE = -1


@dataclass(frozen=True)
class Found:
    ids: dict[str, set[str]]
    """The user's values in each of IDS."""
    files: list[tuple[str, LogFile]]
    """Those to look into."""
    holding_ids: set[str]
    unlinked_pairs: int
    sessions: set[str]
    """Those that are theirs alone. A sub-agent's call may have no other id that is."""


class Search:
    """With a `unit`, its table `ids` also has each row's unit_id."""

    def __init__(
        self, connection: Connection, project: Project, user_id: str, mentions: Mentions | None, unit: str | None = None
    ) -> None:
        self.unit = unit
        self.connection, self.project, self.user_id, self.mentions = connection, project, user_id, mentions
        self.files: list[tuple[str, LogFile]] = []
        self.doubtful = set[int]()
        connection.execute(f"""
            create or replace table ids (
                log text, file_id int, {" text, ".join(IDS)} text, experiment text, has_user_hash bool,
                is_doubtful bool, session_id text, unit_id text
            )
        """)
        for log in LOGS:
            files = dict(enumerate(find_files(project, log), len(self.files)))
            self.files += [(log, file) for file in files.values()]
            self._add(log, files)
            if log in ("exposures", "trials"):
                for copy in engine_of(project).copies_of_remote_files(log):
                    self._add(log, {REMOTE: copy})

    def _add(self, log: str, files: Files) -> None:
        settings = self.project.settings.of_log(log)
        for batch in log_batches(self.connection, log, files, settings, [self.unit] if self.unit else []):
            fields = Fields(batch, settings)
            texts = [cell(column) for column in batch.columns if holds_text(column.type)]
            patterns = [self.mentions.pattern] if self.mentions else []
            if batch.format == "csv":
                # A cell's later line that has a year may be a row which a stray quote swallowed.
                patterns.append(r"[\r\n].*\d{4}")
            suspects = [f"regexp_matches({text}, {literal('|'.join(patterns))})" for text in texts if patterns]
            with blaming(batch.files):
                self.connection.execute(f"""
                    insert into ids select distinct
                        '{log}', file_id, {", ".join(IDS)}, {"experiment" if log == "trials" else "null"},
                        file_id in (select unnest({fields.files_holding(USER_HASH)}::int[])),
                        {" or ".join(["malformed is not null", *suspects])},
                        session_id, {"unit_id" if self.unit else "null"}
                    from {fields.with_ids("experiment", "session_id", unit=self.unit)}
                """)
            # The reader passes over some text, such as a title above the header.
            if self.mentions and batch.format != "parquet":
                for file_id, file in batch.files.items():
                    with blaming({file_id: file}):
                        if self.mentions.may_be_in(read_text(file, settings)):
                            self.doubtful.add(file_id)

    def _values(self, column: str, where: str, **among: Iterable[str]) -> set[str]:
        """Each of `among` is a table that `where` can name."""
        for name, values in among.items():
            self.connection.register(name, pa.table({"id": pa.array(list(values), pa.string())}))
        query = f"select distinct {column}::text from ids where {column} is not null and ({where})"
        return {value for (value,) in self.connection.execute(query).fetchall()}

    def _respelled(self, column: str, ids: set[str], where: str = "true") -> set[str]:
        """The column's values that are one of these ids, however they are spelled."""
        is_one = f"{usual_spelling(column)} in (select {usual_spelling('id')} from given)"
        return self._values(column, f"{where} and {is_one}", given=ids)

    def logged_as(self, column: str, where: str = "true") -> set[str]:
        """The spellings in which a column has the id."""
        return self._respelled(column, {self.user_id}, where)

    def of_user(self, request_ids: set[str]) -> Found:
        users = {*spellings(self.user_id), *self.logged_as("user_id")}
        return self.found(f"user_id in ({', '.join(map(literal, sorted(users)))})", users, request_ids)

    def _unshared(self, column: str, ids: set[str], of_others: str) -> set[str]:
        """Return every spelling of those of the ids that no row of others has."""
        return self._respelled(column, ids) - self._respelled(column, self._respelled(column, ids, of_others))

    def _theirs_alone(self, column: str, is_theirs: str) -> set[str]:
        """Return the ids of their turns or sessions. The calls of one that two users share are not only theirs."""
        ids = self._values(column, f"log = 'exposures' and {is_theirs}")
        return self._unshared(column, ids, f"log = 'exposures' and ({is_theirs}) is not true")

    def _delegated(self, is_theirs: str, sessions: set[str]) -> set[str]:
        """Return the invocation ids that only their sub-agents' calls have. Such a call may name only its session."""
        is_own = f"(({is_theirs}) is true or (user_id is null and session_id in (from sessions)) is true)"
        ids = self._values("invocation_id", f"suffix(log, '_calls') and {is_own}", sessions=sessions)
        has_owner = "(log in ('exposures', 'trials') or coalesce(user_id, session_id) is not null)"
        return self._unshared("invocation_id", ids, f"not {is_own} and {has_owner}")

    def found(self, is_theirs: str, users: set[str], request_ids: set[str]) -> Found:
        """`is_theirs` is SQL for the rows of `ids` that go, apart from those that hang on a turn."""
        sessions = self._theirs_alone("session_id", is_theirs)
        turns = self._theirs_alone("invocation_id", is_theirs) | self._delegated(is_theirs, sessions)
        pairs = set[str]()
        # Rows of users who were forgotten before may have arrived since.
        if known := read_records(self.project.folder, Forgotten):
            is_known = {name: f"{salted_hash_sql(known[0].salt + TURN, name)} in (from hashes)" for name in IDS}
            of_turns = f"log not in ('exposures', 'outcomes') and {is_known['invocation_id']}"
            hashes_of_turns = (hash_ for _, hash_ in forgotten_hashes(self.project.folder, "transcripts"))
            turns |= self._values("invocation_id", of_turns, hashes=hashes_of_turns)
            pairs |= self._values("case_id", f"{IS_PAIR} and ({is_known['case_id']} or {is_known[USER_HASH]})")
        shadows = {design.logged_as for design in self.project.offline.values()} | self._values("experiment", "true")
        hashes = {pair_key(name, f"user:{user}") for name in shadows for user in users}
        pairs |= {pair_key(name, id_) for name in shadows for id_ in turns | request_ids}
        pairs |= self._values("case_id", f"{IS_PAIR} and {USER_HASH} in (from own)", own=hashes)
        of_pair = f"case_id in (from pairs) and user_id is null and {USER_HASH} is null"
        of_trials = f"log = 'trials' and ({is_theirs} or {USER_HASH} in (from own) or {of_pair})"
        turns |= self._respelled("invocation_id", self._values("invocation_id", of_trials, pairs=pairs))

        of_session = "(suffix(log, '_calls') and user_id is null and session_id in (from sessions))"
        holds_id = " or ".join([is_theirs, of_session, *(f"{name} in (from theirs)" for name in IDS[1:])])
        holding = set(map(int, self._values("file_id", holds_id, theirs=turns | pairs | hashes, sessions=sessions)))
        places = holding | self.doubtful | set(map(int, self._values("file_id", "is_doubtful")))
        unlinked = f"{IS_PAIR} and not has_user_hash and user_id is null and case_id not in (from pairs)"
        return Found(
            dict(zip(IDS, (users, turns, pairs, hashes), strict=True)),
            [self.files[at] for at in sorted(places - {REMOTE})],
            {self.files[at][1].label for at in holding - {REMOTE}},
            scalar(self.connection, f"select count(distinct case_id) from ids where {unlinked}"),
            sessions,
        )
