"""No type escapes the suite."""

from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest

from stoker.resources.registry import find_type, type_names
from stoker.resources.unsupported import RETIRED, UNSUPPORTED
from tests.conformance.suite import Conformance

for file in Path(__file__).parent.glob("test_*.py"):
    if file.name != Path(__file__).name:
        import_module(f"tests.conformance.{file.stem}")

CASES = defaultdict(list)
ELSEWHERE = {}
for family in Conformance.__subclasses__():
    ELSEWHERE |= getattr(family, "elsewhere", {})
    for case in family.cases:
        CASES[case.type].append(case)


@pytest.mark.parametrize("name", sorted(set(type_names()) - RETIRED))
def test_every_property_of_every_type_is_in_a_case(name):
    """A class's `elsewhere` names, for a type, the properties that a case cannot give and the tests that do."""
    kind = find_type(name)
    given = {key for it in CASES[kind.name] for part in (it.least, it.more, it.update, it.replace) for key in part}
    excused, file = ELSEWHERE.get(kind.name, ((), __file__))
    text = "".join((Path(__file__).parent.parent / it).read_text() for it in (file, "support.py"))

    assert CASES[kind.name] or (kind.name in ELSEWHERE and kind.name.rpartition("::")[2] in text)
    assert kind.properties.keys() - given <= set(excused)
    assert [key for key in excused if key not in text] == []


def test_a_type_that_is_said_to_be_tried_has_a_case_on_the_lab():
    tried = [cases for cases in CASES.values() if cases and cases[0].kind.tried and cases[0].kind.service]

    refused_by_the_lab = ["OS::Aodh::Alarm"]

    assert [cases[0].type for cases in tried if not any(case.lab for case in cases)] == refused_by_the_lab


def test_no_type_is_both_built_and_said_to_be_absent():
    assert set(type_names()) & UNSUPPORTED.keys() == set()
