"""What a design reads from its cases' fields: their families, and which must pass."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

from liftgate.design.cases import Case, parsed
from liftgate.design.digests import digest
from liftgate.design.expressions import Expression
from liftgate.design.fields import fold
from liftgate.design.log_columns import column_key
from liftgate.design.offline import OfflineDesign
from liftgate.ingest.row_conditions import meeting


class CaseFacts(NamedTuple):
    """As in GoldenSetEvidence."""

    fields: dict[str, dict[str, str]]
    families: dict[str, str]
    must_pass: frozenset[str]


def case_facts(
    design: OfflineDesign, cases: Mapping[str, Case], logged: Mapping[str, Mapping[str, str]], *, are_listed: bool
) -> CaseFacts:
    """`logged` has the further columns of each case's trials, which fill in what its file lacks."""
    fields = {
        name: {
            id_: value
            for id_, case in cases.items()
            if (value := case.field(name) or logged.get(id_, {}).get(column_key(name)))
        }
        for name in design.case_fields
    }
    # Copies of a case under other ids are one case. Logged inputs may be cut short, so they cannot show that.
    families = {id_: digest(case.texts | {"id": None}) for id_, case in cases.items() if are_listed}
    families |= {id_: f"family:{fold(value)}" for id_, value in fields.get(design.unit_field or "", {}).items()}
    return CaseFacts(fields, families, _meeting(design.must_pass, cases, fields) if design.must_pass else frozenset())


def _meeting(condition: Expression, ids: Iterable[str], fields: Mapping[str, Mapping[str, str]]) -> frozenset[str]:
    """A case whose field is a list meets the condition if any item does, as it is in each item's segment."""

    def values(text: str | None) -> list[str | None]:
        return [text, *map(str, items)] if isinstance(items := parsed(text), list) else [text]

    names = list(condition.columns)
    rows = [(id_, row) for id_ in ids for row in product(*(values(fields[name].get(id_)) for name in names))]
    columns = {name: [row[at] for _, row in rows] for at, name in enumerate(names)}
    return frozenset(rows[at][0] for at in meeting(condition, columns, len(rows)))
