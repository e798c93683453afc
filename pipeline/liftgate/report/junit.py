"""A published decision as JUnit XML, which CI systems show."""

import re
from collections.abc import Collection
from xml.etree import ElementTree

from liftgate.report.lines import metric_lines
from liftgate.tables.results import CLEARS, Decision, HealthCheck, MetricResult
from liftgate.warehouse.publishing.reader import ExperimentTables

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit(tables: ExperimentTables, decisions: list[Decision], allowed: Collection[str] = ()) -> bytes:
    """A test fails wherever something keeps an arm from shipping, unless that arm is `allowed` all the same."""
    name = tables.experiment.experiment
    cases = [
        (f"{name}.health", row.check_name, row.is_blocking, row.status, row.detail)
        for row in tables.newest(HealthCheck)
    ]
    deciding = {row.metric for row in tables.newest(MetricResult) if row.role != "secondary"}
    for row in decisions:
        group, must_ship = f"{name}.{row.arm}", row.arm not in allowed
        cases.append((group, "decision", must_ship and row.decision != "ship", row.decision, row.reason))
        for line in metric_lines(tables, row.arm):
            if line.name in deciding:
                figures = f"{line.control} to {line.treatment}: {line.change} ({line.interval}), {line.aside}. "
                detail = figures + line.note if line.change else line.note
                cases.append((group, line.name, must_ship and line.verdict not in CLEARS, line.verdict, detail))
    counts = {"tests": str(len(cases)), "failures": str(sum(case[2] for case in cases)), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", {"name": name} | counts)
    for group, title, has_failed, word, detail in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=group, name=title)
        attributes = {"type": word, "message": f"{word}: {detail}"} if has_failed else {}
        ElementTree.SubElement(case, "failure" if has_failed else "system-out", attributes).text = detail
    ElementTree.indent(root)
    return NOT_XML.sub("?", ElementTree.tostring(root, "unicode")).encode()
