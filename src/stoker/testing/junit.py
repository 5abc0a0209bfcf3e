"""Test results in JUnit's XML, which CI services show."""

from collections.abc import Sequence
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from stoker.report.text import printable
from stoker.testing.run import Result


def junit(results: Sequence[Result]) -> str:
    """XML has no way to hold a control character, so those are spelled out."""
    top = Element("testsuites", _totals(results))
    for file, group in groupby(results, lambda result: result.file):
        suite = SubElement(top, "testsuite", _totals(own := list(group)), name=printable(file))
        for result in own:
            names = {"classname": printable(file), "name": printable(result.name)}
            case = SubElement(suite, "testcase", names, time=f"{result.seconds:.3f}")
            if not result.passed:
                lines = [printable(line) for line in result.message.splitlines()]
                SubElement(case, "failure", message=lines[0]).text = "\n".join(lines)
    indent(top)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(top, "unicode")}\n'


def _totals(results: Sequence[Result]) -> dict[str, str]:
    failures, seconds = sum(not it.passed for it in results), sum(it.seconds for it in results)
    return {"tests": str(len(results)), "failures": str(failures), "time": f"{seconds:.3f}"}
