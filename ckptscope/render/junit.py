"""A report as JUnit XML, which CI systems display."""

from __future__ import annotations

from xml.etree import ElementTree

from ckptscope.model.finding import SEVERITIES, Finding, Severity
from ckptscope.render.document import Reportable
from ckptscope.render.escaping import printable


def _details(finding: Finding) -> str:
    return "\n".join(map(printable, [finding.message, *finding.subjects, *filter(None, [finding.fix])]))


def junit(report: Reportable, fail_on: Severity) -> bytes:
    """One test case for the run and one for each finding. What was ignored or not checked counts as skipped."""
    suite = ElementTree.Element("testsuite", name=f"ckptscope {report.command}")

    def case(name: str, outcome: str, text: str, **attributes: str) -> None:
        element = ElementTree.SubElement(suite, "testcase", classname=printable(report.path), name=name)
        ElementTree.SubElement(element, outcome, attributes).text = text

    case(report.command, "system-out", printable(report.result.summary))
    for finding in report.findings:
        if SEVERITIES.index(finding.severity) <= SEVERITIES.index(fail_on):
            case(finding.code, "failure", _details(finding), message=printable(finding.message), type=finding.severity)
        else:
            case(finding.code, "system-out", _details(finding))
    for finding in report.ignored:
        case(finding.code, "skipped", _details(finding), message="ignored")
    for gap in report.unchecked:
        case("unchecked", "skipped", "", message=printable(gap))
    for attribute, path in {"tests": "testcase", "failures": "*/failure", "skipped": "*/skipped"}.items():
        suite.set(attribute, str(len(suite.findall(path))))
    encoded: bytes = ElementTree.tostring(suite, encoding="utf-8", xml_declaration=True)
    return encoded
