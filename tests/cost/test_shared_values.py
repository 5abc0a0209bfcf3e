"""A large value is stored once, and counts once against the limits, however many resources pass it on."""

import secrets

import pytest
import yaml

from stoker import InputError, Stoker
from tests.store.kit import rows, sqlite_only
from tests.support import Stack, actions, attr, dummy, group, hot, outputs, param, res

pytestmark = sqlite_only
SCRIPT = {"script": {"type": "string"}}


def stored_bytes(state, *tables):
    found = rows(state)
    return sum(len(it) for table in tables or found for row in found[table] for it in row if isinstance(it, bytes))


def passing_on(script):
    files = {"outer.yaml": res("inner.yaml", script=param("script")), "inner.yaml": dummy(value=param("script"))}
    top = hot({"units": group(40, res("outer.yaml", script=script))})
    return top, {name: hot({"it": it}, parameters=SCRIPT) for name, it in files.items()}


def test_a_script_is_stored_once_and_goes_when_no_record_has_it(stack, state):
    first, second = secrets.token_hex(15_000), secrets.token_hex(10_000)
    stack.apply(*passing_on(first))
    assert len(first) < stored_bytes(state, "shared_values") / 2 < 1.2 * len(first)  # The template has it too.
    assert stored_bytes(state, "copies", "outlines") < 5 * len(first)
    assert actions(stack.plan(*passing_on(first))) == {}

    stack.apply(*passing_on(second))
    stack.stoker.purge(0)
    assert len(second) < stored_bytes(state, "shared_values") / 2 < 1.2 * len(second)

    stack.destroy()
    assert rows(state)["shared_values"] == rows(state)["links"] == set()


def test_no_limit_counts_a_list_once_for_each_member_that_picks_from_it(monkeypatch, sandbox, state, tmp_path):
    monkeypatch.setenv("STOKER_MAX_EXPANDED_NODES", "10000")
    parameters = {"ids": {"type": "comma_delimited_list"}, "index": {"type": "number"}}
    picker = hot({"own": dummy(value={"get_param": ["ids", param("index")]})}, parameters=parameters)
    pickers = group(200, res("picker.yaml", ids=attr("others", "refs"), index="%index%"))

    with Stoker(sandbox, state) as stoker:
        stack = Stack(stoker, tmp_path / "templates")
        stack.apply(hot({"others": group(200, dummy()), "pickers": pickers}), {"picker.yaml": picker})
        assert not stack.plan().changed

    assert stored_bytes(state) < 200 * 200 * 36  # Less than one list of ids for each member.


def test_a_type_and_a_caller_get_plain_values(stack):
    keys = [letter * 600 for letter in "ab"]
    settings = {"ssh_authorized_keys": param("keys"), "again": attr("kept", "value"), "hostname": param("name")}
    resources = {
        "kept": res("OS::Heat::Value", value=keys),
        "config": res("OS::Heat::CloudConfig", cloud_config=settings),
    }
    parameters = {"keys": {"type": "json", "default": keys}, "name": {"type": "string"}}
    template = hot(resources, parameters=parameters, outputs=outputs(keys=param("keys"), text=attr("config", "config")))
    stack.apply(template, parameters={"name": "a"})

    shown = stack.stoker.apply(stack.plan(parameters={"name": "b"})).outputs

    assert yaml.safe_load(shown["text"]) == {"ssh_authorized_keys": keys, "again": keys, "hostname": "b"}
    assert yaml.safe_load(yaml.safe_dump(shown["keys"])) == keys
    shown["keys"].clear()
    assert stack.outputs()["keys"] == keys


def test_a_text_counts_in_full_for_each_resource_that_makes_another_of_it(monkeypatch, sandbox, state, tmp_path):
    monkeypatch.setenv("STOKER_MAX_EXPANDED_BYTES", "1000000")
    member = res("OS::Heat::CloudConfig", cloud_config={"script": "x" * 20_000, "index": "%index%"})

    with Stoker(sandbox, state) as stoker, pytest.raises(InputError, match="max_expanded_bytes"):
        Stack(stoker, tmp_path / "templates").plan(hot({"configs": group(100, member)}))


def test_small_updates_cannot_take_a_tree_past_a_limit(monkeypatch, sandbox, state, tmp_path):
    monkeypatch.setenv("STOKER_MAX_EXPANDED_BYTES", "1000000")
    items = {"type": "comma_delimited_list", "default": "a"}
    repeated = {"repeat": {"for_each": {"X": param("items")}, "template": "X" + "y" * 900}}
    unit = hot({"it": res("OS::Heat::Value", value=repeated)}, parameters={"items": items})
    top = hot({it: res("unit.yaml", items=param(it)) for it in "abc"}, parameters=dict.fromkeys("abc", items))

    with Stoker(sandbox, state) as stoker:
        (stack := Stack(stoker, tmp_path / "templates")).apply(top, {"unit.yaml": unit})
        for name in "ab":
            stack.apply(parameters={name: "," * 200})
        with pytest.raises(InputError, match="max_expanded_bytes"):
            stack.plan(parameters={"c": "," * 200})
