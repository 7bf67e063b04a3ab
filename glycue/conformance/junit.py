"""A report as JUnit XML."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from glycue.conformance.report import Outcome, Report
from glycue.files import replacing


def write_junit(report: Report, path: Path) -> None:
    tally = report.tally()
    counts = {"tests": tally.total(), "failures": tally[Outcome.FAILED], "errors": 0, "skipped": tally[Outcome.SKIPPED]}
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", {"name": "CDS Hooks"} | {name: str(n) for name, n in counts.items()})
    for name, result in report.results.items():
        case = SubElement(suite, "testcase", classname=result.check.level, name=f"{name} {result.check.meaning}")
        notes = "\n".join(result.notes)
        if result.outcome is Outcome.FAILED:
            SubElement(case, "failure", message=result.notes[0]).text = notes
        elif result.outcome is Outcome.SKIPPED:
            SubElement(case, "skipped", message=result.notes[0]).text = notes
        elif notes:
            # JUnit has no warnings.
            SubElement(case, "system-out").text = f"{result.outcome}: {notes}"
    indent(root)
    with replacing(path) as draft:
        ElementTree(root).write(draft, "utf-8", xml_declaration=True)
