"""What a design reads from its cases' fields: their families, and which must pass."""

from collections.abc import Mapping
from typing import NamedTuple

from liftgate.design.cases import Case
from liftgate.design.digests import digest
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
    ids, chosen = list(cases), []
    if condition := design.must_pass:
        chosen = meeting(
            condition, {name: [fields[name].get(id_) for id_ in ids] for name in condition.columns}, len(ids)
        )
    return CaseFacts(fields, families, frozenset(ids[at] for at in chosen))
