"""A saved plan is applied as it was reviewed, or not at all."""

import json

import pytest

from stoker import InputError, Stoker
from tests.support import actions, dummy, hot, outputs, param, port, res

SECRET = "correct-horse-battery"
TEMPLATE = hot(
    {"nic": port(), "child": res("child.yaml", word=param("word"))},
    parameters={"word": {"type": "string", "hidden": True}},
    outputs=outputs(word=param("word")),
)
FILES = {"child.yaml": hot({"it": dummy(value=param("word"))}, parameters={"word": {"type": "string"}})}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "plan.json"


@pytest.fixture
def save(stack, stoker, file):
    return lambda *given, **options: stoker.save_plan(stack.plan(*given, **options), file)


def refusal(stoker, *arguments, **options):
    with pytest.raises(InputError) as error:
        stoker.load_plan(*arguments, **options)
    return str(error.value)


@pytest.mark.lab
def test_it_carries_its_whole_input_and_no_secret_in_the_clear(stack, stoker, save, file):
    save(TEMPLATE, FILES, {"word": SECRET})
    for path in stack.folder.iterdir():
        path.unlink()

    stoker.apply(plan := stoker.load_plan(stack.name, file))

    assert SECRET not in file.read_text()
    assert {it["path"]: it["action"] for it in json.loads(file.read_text())["changes"]} == actions(plan)
    assert stack.outputs() == {"word": SECRET}
    assert "stale" in refusal(stoker, stack.name, file)


@pytest.mark.parametrize("what", ["apply", "mark", "protect", "finding"])
def test_it_is_stale_once_the_stack_changes(stack, stoker, cloud, save, file, what):
    stack.apply(hot({"nic": port()}))
    save(hot({"nic": port(name="new")}))
    assert (stack.check(), actions(stoker.load_plan(stack.name, file))) == ({}, {"nic": "update"})

    {
        "apply": lambda: stack.apply(hot({"nic": port(name="other")})),
        "mark": lambda: stack.mark("nic"),
        "protect": lambda: stoker.protect(stack.name, "nic"),
        "finding": lambda: (cloud.delete("port", stack.ids()["nic"]), stack.check()),
    }[what]()

    assert f"the plan is stale: the stack {stack.name} has changed" in refusal(stoker, stack.name, file)
    stoker.protect(stack.name, "nic", clear=True)


def test_it_is_stale_once_a_name_means_another_object(stack, stoker, cloud, save, file):
    first = cloud.create("network", name="theirs")["id"]
    save(hot({"nic": port(network="theirs")}))
    cloud.delete("network", first)
    second = cloud.create("network", name="theirs")["id"]

    assert "theirs of nic is another object now" in refusal(stoker, stack.name, file)
    cloud.delete("network", second)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda text: text.replace('"create"', '"keep"'), "was altered"),
        (lambda text: text.replace('"sealed": "', '"sealed": "AAAA'), "was altered"),
        (lambda text: text.replace('"sealed"', '"other"'), "was altered"),
        (lambda text: text.replace('"stoker_plan": 2', '"stoker_plan": 3'), "a later Stoker"),
        (lambda text: text[:-40], "cut short"),
        (lambda text: "[" * 100_000, "not a saved plan"),
        (lambda text: "", "not a saved plan"),
    ],
)
def test_an_altered_one_is_refused(stack, stoker, save, file, spoil, reason):
    save(hot({"it": dummy()}))
    file.write_text(spoil(file.read_text()))

    assert reason in refusal(stoker, stack.name, file)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_pipeline_may_save_it_in_another_form(stack, stoker, save, file, encoding):
    save(hot({"it": dummy(value="é")}))
    file.write_text(json.dumps(json.loads(file.read_text()), indent=4, sort_keys=True), encoding, newline="\r\n")

    assert actions(stoker.load_plan(stack.name, file)) == {"it": "create"}


def test_a_foreign_one_is_refused(stack, stoker, sandbox, save, file, tmp_path, state):
    save(hot({"it": dummy()}))

    assert f"for the stack '{stack.name}', not 'other'" in refusal(stoker, "other", file)
    with Stoker("elsewhere", state) as other:
        assert "for the cloud 'sandbox', not 'elsewhere'" in refusal(other, stack.name, file)
    with Stoker(sandbox, tmp_path / "other.db") as other:
        assert "another state" in refusal(other, stack.name, file)
        other.save_plan(other.plan("s", stack.source(hot({}))), tmp_path / "own.json")
        assert "another state" in refusal(other, stack.name, file)


def test_it_keeps_its_options_and_obeys_a_guard(stack, stoker, save, file):
    stack.apply(hot({"nic": port()}))
    save(hot({"nic": port(network="heat-net")}), delete_first=["nic"])

    assert [it.order for it in stoker.load_plan(stack.name, file).changes] == ["delete first"]
    assert "causes restart" in refusal(stoker, stack.name, file, max_disruption="none")


def test_it_overwrites_only_another_plan(stack, stoker, save, file):
    save(hot({}))
    save(hot({"it": dummy()}))

    with pytest.raises(InputError, match="is not a saved plan"):
        stoker.save_plan(stack.plan(hot({})), stack.folder / "top.yaml")
    assert actions(stoker.load_plan(stack.name, file)) == {"it": "create"}


def test_the_plan_of_a_create_stays_spent_after_a_destroy_and_a_purge(stack, stoker, clock, tmp_path):
    plan, file = stack.plan(hot({"nic": port()})), tmp_path / "create.plan"
    stoker.save_plan(plan, file)
    stoker.apply(plan)
    stack.destroy()
    clock.skip(10)
    stoker.purge(0)

    for again in (lambda: stoker.load_plan(stack.name, file), lambda: stoker.apply(plan)):
        with pytest.raises(InputError, match="has changed since"):
            again()

    stoker.save_plan(stack.plan(hot({"nic": port()})), file)
    assert stoker.load_plan(stack.name, file).changed
