"""reports/NAME.html and index.html, from the published tables."""

import re
from collections.abc import Container
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from liftgate.design.project import Folder
from liftgate.errors import LiftgateError, isolated
from liftgate.logs.files import replace_durably
from liftgate.report import evaluations, figures, golden_sets, lines, provenance, trends
from liftgate.report.status import cards
from liftgate.tables.results import Decision, HealthCheck, ProductionCheck
from liftgate.warehouse.publishing.reader import ExperimentTables, read_experiments, read_latest, read_status
from liftgate.warehouse.publishing.tables import TABLES

INDEX = "index.html"
MARK = '<meta name="generator" content="Liftgate">'
GRAVEST_FIRST = ("fail", "hold", "warn", "pass")


def page_name(experiment: str) -> str:
    return f"{experiment}{'_' if experiment.lower().rstrip('_') == 'index' else ''}.html"


def write_reports(folder: Folder) -> None:
    experiments = read_experiments(folder)
    pages: dict[str, str] = {}
    problems: dict[str, str] = {}
    for name, tables in experiments.items():
        with isolated(name, problems):
            pages[page_name(name)] = _page(tables)
    rows = [(tables.experiment, tables.newest(Decision)) for tables in experiments.values()]
    warnings = [
        one.detail for one in read_latest(folder).checks if isinstance(one, ProductionCheck) and one.status == "warn"
    ]
    index = _templates().get_template("index.html")
    pages[INDEX] = index.render(experiments=rows, warnings=warnings, variants=cards(read_status(folder)))
    folder.reports.mkdir(exist_ok=True)
    # A removed design's page would go on saying `ship`.
    remove_reports(folder, but=pages)
    for name, text in pages.items():
        draft = folder.reports / ".draft"
        draft.write_text(text, encoding="utf-8")
        replace_durably(draft, folder.reports / name)
    if problems:
        raise LiftgateError("\n".join(["The results are published, but a page is missing.", *problems.values()]))


def remove_reports(folder: Folder, but: Container[str] = ()) -> None:
    """Only those that Liftgate wrote."""
    for path in folder.reports.glob("*.html"):
        if path.name not in but and path.is_file() and MARK.encode() in path.read_bytes():
            path.unlink()


def _page(tables: ExperimentTables) -> str:
    decisions = tables.newest(Decision)
    return (
        _templates()
        .get_template("experiment.html")
        .render(
            tables=tables,
            experiment=tables.experiment,
            decisions=decisions,
            is_invalid=any(row.decision == "invalid" for row in decisions),
            checks=sorted(tables.newest(HealthCheck), key=lambda check: GRAVEST_FIRST.index(check.status)),
        )
    )


def _prose(text: str) -> Markup:
    """Escaped, with `keys` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("liftgate.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "figures": figures,
        "golden_sets": golden_sets,
        "lines": lines,
        "provenance": provenance,
        "trends": trends,
        "page_name": page_name,
    }
    environment.globals |= {kind.__name__: kind for kind in TABLES} | {"evaluations": evaluations}
    environment.filters["prose"] = _prose
    return environment
