"""Whatever a file holds, a plan gives a result or an `InputError`."""

import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from stoker import InputError, Source
from tests.hostile import CHILD, ENVIRONMENT, TEMPLATE, examples, spoilt, values
from tests.support import attr, dummy, group, hot, outputs

SOUND = {"top.yaml": TEMPLATE, "env.yaml": ENVIRONMENT, "child.yaml": CHILD}
SYNTAX = [
    "&a ",
    "*a",
    "<<: ",
    "!!int ",
    "!!float ",
    "!x ",
    "? ",
    "- ",
    ": ",
    "\n",
    "\r",
    "\t",
    "---\n",
    "%",
    "|\n",
    "#",
]
SYNTAX += ["[", "]", "{", "}", '"', "'", '"\\0"', '"\\ud800"', '"\\UFFFFFFFF"', "\ufeff", "\x85", "0x_", "1:1", "="]


@pytest.fixture
def plan(stoker, tmp_path):
    def plan(files, **parameters):
        for name, content in (SOUND | files).items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return stoker.plan("it", Source(tmp_path / "top.yaml", [tmp_path / "env.yaml"], parameters))

    return plan


@pytest.fixture
def attempt(plan):
    assert len(plan({}).changes) == 7

    def attempt(files, **parameters):
        with suppress(InputError):
            assert plan(files, **parameters).stack == "it"

    return attempt


@examples(200)
@example(template=hot({"g": group(1, {"type": None})}))
@example(template=hot({"g": group(1, dummy())}, outputs=outputs(o=attr("g", "attributes", []))))
@given(template=spoilt(TEMPLATE))
def test_a_template_with_any_one_part_spoilt(attempt, template):
    attempt({"top.yaml": template})


@examples(80)
@given(environment=spoilt(ENVIRONMENT) | values)
def test_an_environment_with_any_one_part_spoilt(attempt, environment):
    attempt({"env.yaml": environment})


@examples(50)
@given(name=st.sampled_from(sorted(TEMPLATE["parameters"])), value=values)
def test_any_value_of_a_parameter(attempt, name, value):
    attempt({}, **{name: value})


TEXTS = {name: yaml.dump(json.loads(json.dumps(document))).encode() for name, document in SOUND.items()}


@examples(120)
@given(
    name=st.sampled_from(sorted(SOUND)),
    where=st.floats(0, 1),
    slip=st.binary(max_size=4) | st.lists(st.sampled_from(SYNTAX), max_size=4).map(lambda it: "".join(it).encode()),
    cut=st.booleans(),
)
def test_a_file_with_any_bytes_slipped_in(attempt, name, where, slip, cut):
    text = TEXTS[name]
    at = int(len(text) * where)
    attempt({name: text[:at] + slip + (b"" if cut else text[at:])})
