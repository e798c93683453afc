"""The exposures and outcomes of a unit that is not the user, such as an account."""

from liftgate.decide.wording import counted, listed
from liftgate.design.fields import choices
from liftgate.design.log_columns import column_key
from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.ingest.values import usual_spelling
from liftgate.logs.hashing import salted_hash
from liftgate.logs.ids import spellings
from liftgate.logs.records import Forgotten, read_records, unit_mark
from liftgate.sql import literal
from liftgate.warehouse.privacy.editing import EditableFile
from liftgate.warehouse.privacy.mentions import Mentions
from liftgate.warehouse.privacy.search import Search
from liftgate.warehouse.working import Connection, scalar

KEYS = ("user_id", "session_id", "invocation_id", "unit_id")
"""Rows of one log that agree in these go or stay together."""


def _unit_names(project: Project) -> dict[str, str]:
    """By their key."""
    return {key: design.unit for design in project.live.values() if (key := project.unit_of(design))}


def named_unit(project: Project, column: str) -> str | None:
    """Its key, or None for the user."""
    key = column_key(project.settings.of_log("exposures").own_name("exposures", column) or column)
    names = _unit_names(project)
    if key != column_key("user_id") and key not in names:
        raise LiftgateError(f"--unit {column}: is no design's unit. {choices(column, ['user_id', *names.values()])}")
    return key if key in names else None


def search_for(
    connection: Connection, project: Project, id_: str, mentions: Mentions | None
) -> tuple[Search, list[str]]:
    """For the user with this id or, if there is none, for the one unit that has it. Also returns warnings."""
    names, having = _unit_names(project), list[str]()
    known = read_records(project.folder, Forgotten)

    def was_forgotten(mark: str) -> bool:
        hashes = {salted_hash(record.salt, mark + form) for record in known[:1] for form in spellings(id_)}
        return any(record.hash in hashes for record in known)

    search = None
    for unit in names:
        search = Search(connection, project, id_, mentions, unit)
        if search.logged_as("unit_id", "log = 'exposures'") or was_forgotten(unit_mark(unit)):
            having.append(unit)
    options = " or ".join(f"`--unit {names[unit]}`" for unit in having)
    # Running it again for a user who has just gone must not take an account with the same id.
    if not (search and having) or search.logged_as("user_id") or was_forgotten(""):
        search = search or Search(connection, project, id_, mentions)
        search.unit = None
        warning = f"This id was taken as a user's. A unit has it too: to forget that, add {options}."
        return search, [warning] if having else []
    if len(having) > 1:
        raise LiftgateError(f"{listed([names[key] for key in having])} each have this id. Choose key with {options}.")
    search = search if search.unit == having[0] else Search(connection, project, id_, mentions, having[0])
    return search, [f"No user has this id, so it was taken as a value of {names[having[0]]}."]


class UnitRows:
    """The unit's exposures, other exposures of the same turns that name no unit, and those sessions' own rows."""

    def __init__(self, search: Search, unit: str) -> None:
        self.unit, connection = unit, search.connection
        by_session = search.project.settings.of_log("outcomes").join == "session"
        session = "session" if by_session else "(person, session)"
        wanted = f"(select {usual_spelling('id')} from (select {literal(search.user_id)} as id))"
        connection.execute(f"""
            create or replace table spelled as
            select
                rowid as id, log, {usual_spelling("user_id")} as person, {usual_spelling("session_id")} as session,
                {usual_spelling("invocation_id")} as turn,
                {usual_spelling("unit_id")} = {wanted} as is_named
            from ids where log in ('exposures', 'outcomes') or (log = 'scores' and invocation_id is null);

            create or replace table turns as
            select * replace (
                case when is_named is null and turn is not null and bool_or(is_named) over (partition by person, turn)
                then true else is_named end as is_named
            )
            from spelled where log = 'exposures';

            create or replace table outcomes as
            with
            sessions as (
                select {session} as key, bool_and(is_named) as is_whole from turns group by all having bool_or(is_named)
            ),
            people as (
                select person, bool_and(is_named is true) as is_whole from turns group by all having bool_or(is_named)
            )
            select
                id, person, is_named,
                coalesce(is_named, if(session is null, people.is_whole, sessions.is_whole)) as goes
            from spelled left join sessions on sessions.key = {session} left join people using (person)
            where log != 'exposures';

            alter table ids add column is_theirs bool;
            update ids set is_theirs = true
            where rowid in (select id from turns where is_named union all select id from outcomes where goes)
        """)
        self._keys = set(connection.execute(f"select log, {', '.join(KEYS)} from ids where is_theirs").fetchall())
        self.found = search.found("is_theirs", set(), set())
        self.warnings = []
        in_doubt = "select count(distinct person) from outcomes where not goes and is_named is null"
        if users := scalar(connection, in_doubt):
            self.warnings.append(
                f"Some outcomes of {counted(users, 'user')} were kept, because they may as well belong to that user's "
                "turns in another unit. To remove them, forget the user."
            )

    def rows_of(self, file: EditableFile) -> list[int]:
        relation = file.fields.with_ids("session_id", unit=self.unit)
        keys = file.connection.execute(f"select {', '.join(KEYS)} from {relation} where malformed is null").fetchall()
        return [row for row, key in enumerate(keys) if (file.log, *key) in self._keys]
