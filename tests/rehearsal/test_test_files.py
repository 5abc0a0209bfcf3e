"""Test files, and the same from Python."""

from pathlib import Path
from textwrap import dedent

import pytest

from stoker import InputError
from stoker.testing import Unmet, run_tests
from stoker.testing.pytest_plugin import stoker_cloud, stoker_stack  # noqa: F401
from tests.support import Stack, actions, hot, port, res, server

EXAMPLES = Path(__file__).parents[2] / "examples"
CLUSTER = EXAMPLES / "cluster/cluster.yaml"


@pytest.fixture
def messages(tmp_path):
    def run(steps, template=CLUSTER, top=""):
        """The steps begin on line 4."""
        lines = "".join(f"    {line}\n" for line in dedent(steps).strip().splitlines())
        (file := tmp_path / "t.test.yaml").write_text(f"template: {template}\ntests:\n  it:\n{lines}{top}")
        return "".join(it.message for it in run_tests([file])).replace(f"{file}:", "line ")

    return run


def test_every_example_has_a_test_file_that_passes():
    results = list(run_tests([EXAMPLES]))

    assert [it for it in results if not it.passed] == []
    tops = [*EXAMPLES.glob("*.yaml"), CLUSTER]
    assert {it.file for it in results} == {str(it.with_suffix(".test.yaml")) for it in tops if ".test" not in it.name}


@pytest.mark.parametrize(
    ("expectation", "expected", "got"),
    [
        ("changes: {}", "no change", "delete nodes/2/port, delete nodes/2/server"),
        ("changes: {nodes/2/*: delete, subnet: update}", "delete nodes/2/*, update subnet", "delete nodes/2/port"),
        ("changes: {nodes/2/port: delete}", "delete nodes/2/port", "delete nodes/2/port, delete nodes/2/server"),
        ("max_disruption: restart", "at most restart", "data-loss, at nodes/2/server"),
        ("outputs: {addresses: []}", "[]", '["10.42.0.'),
        ("outputs: {adresses: []}", "adresses", "addresses"),
        ("properties: {nodes/0/server: {flavor: m1.small}}", '"m1.small"', '"m1.tiny"'),
        ("properties: {nodes/7/server: {}}", "nodes/7/server", "network"),
        ("refused: too few", "refused: too few", "no error"),
    ],
)
def test_an_unmet_expectation_shows_its_line_and_both_sides(messages, expectation, expected, got):
    message = messages(f"- apply: {{size: 3}}\n- apply: {{size: 2}}\n  expect: {{{expectation}}}")

    assert message.startswith("line 6: ")
    assert f"\n  expected: {expected}\n  got:      {got}" in message


@pytest.mark.parametrize(
    ("value", "is_met"),
    [
        ("{flags: [true, 1]}", True),
        ("{flags: [true, 1.0]}", True),
        ("{flags: [1, 1]}", False),
        ("{flags: [true, true]}", False),
    ],
)
def test_a_boolean_is_no_number_at_any_depth(messages, tmp_path, value, is_met):
    template = tmp_path / "flags.yaml"
    template.write_text("heat_template_version: 2018-08-31\noutputs: {it: {value: {flags: [true, 1]}}}")

    message = messages(f"- apply: {{}}\n  expect: {{outputs: {{it: {value}}}}}", template)

    assert message.partition("\n")[0] == ("" if is_met else "line 5: the output 'it' differs")


def test_every_kind_of_step_runs_and_parameters_stay_until_the_template_changes(messages):
    steps = f"""
        - apply: {{size: 2}}
        - apply: {{flavor: g1.large}}
          expect: {{changes: {{nodes/*/server: update}}}}
        - stop: nodes/0/server
        - heal:
          expect: {{changes: {{nodes/0/server: update}}}}
        - heal: nodes/1/server
          expect: {{changes: {{nodes/1/server: replace}}}}
        - scale: {{nodes: 1}}
          expect: {{changes: {{nodes/1/*: delete}}}}
        - apply: {{size: 9}}
          expect: {{refused: instances}}
        - template: {EXAMPLES / "database.yaml"}
          expect: {{properties: {{server: {{flavor: m1.tiny}}}}}}
    """

    assert messages(steps, top="cloud: {flavors: [g1.large, m1.tiny], quotas: {instances: 4}}") == ""


def test_a_step_that_goes_wrong_fails_its_test(messages):
    assert messages("- apply: {size: 0}").startswith("line 4: the apply was refused\n")
    assert "no object at 'nodes/9/server'" in messages("- apply: {}\n- lose: nodes/9/server")
    assert "no such sandbox" in messages("- apply: {}", top="cloud: missing.db")


def test_a_mistyped_answer_of_a_guest_fails_its_test(messages):
    def message(guests):
        return messages(f"- apply: {{image: cirros}}\n  guests: {guests}", EXAMPLES / "configured.yaml")

    assert "Did you mean 'booted'?" in message("{bootd: {status: FAILURE}}")
    assert "Did you mean 'status'?" in message("{booted: {staus: FAILURE}}")
    assert "Did you mean 'checksum'?" in message("{page: {cheksum: a}}")


def test_a_parameter_keeps_the_text_that_was_typed(messages):
    steps = "- apply: {size: 1, greeting: 1.10}\n- apply: {greeting: '1.10'}\n  expect: {changes: {}}"

    assert messages(steps) == ""


def test_a_template_that_never_settles_fails(messages, tmp_path):
    template = Stack(None, tmp_path).source(hot({"handle": res("OS::Heat::UpdateWaitConditionHandle")})).template

    assert messages("- apply: {}", template) == "line 4: the same input again would replace handle"


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("- aply: {}", r"4: unknown key 'aply'.*Did you mean 'apply'"),
        ("- apply: {}\n  heal: {}", "exactly one of"),
        ("- apply: {}\n  expect: {change: {}}", "5: unknown key 'change'"),
        ("- apply: {}\n  expect: {changes: {a: rebuilt}}", "5: 'changes' must be"),
        ("- heal: {}", "no stack to heal yet"),
        ("- lose: a\n  expect: {changes: {}}", "makes no plan"),
        ("- scale: 3", "4: 'scale' must be"),
        ("apply: {}", "a list of steps"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line(messages, steps, words):
    with pytest.raises(InputError, match=words):
        messages(steps)


def test_the_fixture_gives_the_same_to_python(stoker_stack, tmp_path):  # noqa: F811
    template = Stack(None, tmp_path).source(hot({"host": server(), "nic": port()})).template
    stoker_stack.apply(template)
    stoker_stack.fail("host")

    assert actions(stoker_stack.heal()) == {"host": "replace"}

    stoker_stack.sandbox.request("network", "POST", "/networks", body={"network": {"name": "stray"}})
    with pytest.raises(Unmet, match="the destroy has left the network stray"):
        stoker_stack.destroy()
