"""reports/NAME.html and index.html, from the published tables."""

import base64
import hashlib
import re
from collections.abc import Container
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from liftgate.decide.checks import warnings_of
from liftgate.design.digests import digest
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError, isolated
from liftgate.logs.canaries import CanaryEvent
from liftgate.logs.files import replace_durably
from liftgate.logs.versions import VariantEvent
from liftgate.report import (
    canaries,
    cases,
    drivers,
    evaluations,
    figures,
    findings,
    golden_sets,
    index,
    lines,
    measured,
    production,
    provenance,
    trends,
)
from liftgate.report.filters import facet_keys, filters
from liftgate.report.reconciliation import reconciliations
from liftgate.report.status import cards
from liftgate.report.terms import terms
from liftgate.tables.production import ProductionMetric
from liftgate.tables.results import Decision, HealthCheck
from liftgate.warehouse.publishing.reader import (
    ExperimentTables,
    read_all,
    read_checksums,
    read_experiments,
    read_latest,
    read_status,
)
from liftgate.warehouse.result_tables import TABLES, ExperimentRow
from liftgate.warehouse.working import code_digest

INDEX = "index.html"
MARK = '<meta name="generator" content="Liftgate">'


def page_name(experiment: str) -> str:
    return f"{experiment}{'_' if experiment.lower().rstrip('_') == 'index' else ''}.html"


def write_reports(folder: Folder) -> None:
    """Writes the index, and each page whose rows or whose file changed since it was written."""
    checksums, record = read_checksums(folder), folder.state / "pages.txt"
    written = set(record.read_text().splitlines()) if record.exists() else set()
    stale = [name for name, checksum in checksums.items() if _version(folder, name, checksum) not in written]
    pages = {INDEX: _index(folder)}
    problems: dict[str, str] = {}
    for name, tables in read_experiments(folder, stale).items():
        with isolated(name, problems):
            pages[page_name(name)] = _page(tables)
    folder.reports.mkdir(exist_ok=True)
    # A removed design's page would go on saying `ship`.
    remove_reports(folder, but={INDEX, *map(page_name, checksums.keys() - problems.keys())})
    for name, text in pages.items():
        draft = folder.reports / ".draft"
        draft.write_text(text, encoding="utf-8")
        replace_durably(draft, folder.reports / name)
    folder.state.mkdir(exist_ok=True)
    record.write_text("\n".join(_version(folder, *one) for one in checksums.items() if one[0] not in problems))
    if problems:
        raise LiftgateError("\n".join(["The results are published, but a page is missing.", *problems.values()]))


def _version(folder: Folder, name: str, checksum: str) -> str:
    page = folder.reports / page_name(name)
    return digest(name, checksum, code_digest(), page.exists() and page.stat().st_mtime_ns)


def _index(folder: Folder) -> str:
    latest = read_latest(folder)
    groups = index.groups(sorted(read_all(folder, ExperimentRow), key=lambda row: row.experiment), latest)
    menus = filters([entry.facets for entries in groups.values() for entry in entries])
    days = read_all(folder, ProductionMetric)
    template = templates().get_template("index.html")
    return template.render(
        groups=groups,
        open_group=index.ACTION,
        menus=menus,
        variants=cards(read_status(folder)),
        alerts=[row for row in latest.production if row.status == "warn"],
        unwatched=[row for row in latest.watched if not row.was_checked],
        charts=days and production.charts(days, read_all(folder, VariantEvent), read_all(folder, CanaryEvent)),
    )


def remove_reports(folder: Folder, but: Container[str] = ()) -> None:
    """Only those that Liftgate wrote."""
    for path in folder.reports.glob("*.html"):
        if path.name not in but and path.is_file() and MARK.encode() in path.read_bytes():
            path.unlink()


def _page(tables: ExperimentTables) -> str:
    decisions, checks = tables.newest(Decision), tables.newest(HealthCheck)
    template = templates().get_template("experiment.html")
    return template.render(
        tables=tables,
        experiment=tables.experiment,
        decisions=decisions,
        is_invalid=any(row.decision == "invalid" for row in decisions),
        checks=checks,
        warnings=warnings_of(checks, " ".join(row.reason for row in decisions)),
        browser=cases.browser(tables),
    )


def _prose(text: str) -> Markup:
    """Escaped, with `keys` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def inline_script(name: str) -> dict[str, str]:
    """Return a script with its hash, by which the page's policy lets only it run."""
    script = (files("liftgate.report") / "templates" / name).read_text()
    digest_ = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"script": Markup(script), "script_hash": f"sha256-{digest_}"}


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("liftgate.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        **inline_script("filters.js"),
        "facet_keys": facet_keys,
        "findings": findings,
        "terms": terms,
        "canaries": canaries,
        "drivers": drivers,
        "evaluations": evaluations,
        "figures": figures,
        "golden_sets": golden_sets,
        "lines": lines,
        "measured": measured,
        "provenance": provenance,
        "trends": trends,
        "reconciliations": reconciliations,
        "page_name": page_name,
    }
    environment.globals |= {kind.__name__: kind for kind in TABLES}
    environment.filters["prose"] = _prose
    return environment
