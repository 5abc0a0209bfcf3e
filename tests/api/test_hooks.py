"""Hooks and restricted actions."""

import pytest
from heatclient import exc

from stoker import InputError, Source
from tests.api.driver import eventually
from tests.support import dummy, group, hot, port, res


def settings(**by_name):
    return {"resource_registry": {"resources": by_name}}


def paused_at(stack, hook):
    def pauses():
        return [it for it in stack.events(nested_depth=5) if f"until Hook {hook} " in it.resource_status_reason]

    return eventually(pauses)[-1]


@pytest.mark.parametrize(
    ("hook", "shown", "exists"), [("pre-create", "INIT_COMPLETE", False), ("post-create", "CREATE_COMPLETE", True)]
)
def test_a_create_pauses_until_its_hook_is_cleared(stack, hook, shown, exists):
    template = hot({"nic": port(), "next": {**dummy(), "depends_on": "nic"}})
    stack.begin_create(template, environment=settings(nic={"hooks": hook}))

    assert paused_at(stack, hook).resource_status == shown
    assert stack.statuses() == {"nic": shown, "next": "INIT_COMPLETE"}
    assert bool(stack.ids()["nic"]) is exists

    stack.signal("nic", {"unset_hook": hook})
    stack.wait("CREATE_COMPLETE")


@pytest.mark.parametrize(("hook", "name"), [("pre-update", "old"), ("post-update", "new")])
def test_an_update_pauses_in_a_nested_stack(stack, cloud, hook, name):
    stack.create(hot({"g": group(1, port(name="old"))}), environment=settings(g={"*": {"hooks": [hook]}}))
    stack.begin_update(hot({"g": group(1, port(name="new"))}), environment=settings(g={"*": {"hooks": [hook]}}))

    paused_at(stack, hook)
    assert cloud.get("port", stack.ids()["g/0"])["name"] == name
    assert stack.statuses()["g"] == "UPDATE_IN_PROGRESS"

    stack.signal("g/0", {"unset_hook": hook})
    stack.wait("UPDATE_COMPLETE")


@pytest.mark.parametrize(("hook", "exists"), [("pre-delete", True), ("post-delete", False)])
def test_a_holders_delete_pauses_before_or_after_its_contents_go(stack, cloud, hook, exists):
    nic = stack.create(hot({"g": group(1, port())}), environment=settings(g={"hooks": hook})).ids()["g/0"]
    stack.heat.stacks.delete(stack.id)

    paused_at(stack, hook)
    assert bool(cloud.get("port", nic)) is exists

    stack.signal("g", {"unset_hook": hook})
    stack.wait("DELETE_COMPLETE")


def test_a_hook_fires_again_in_the_next_update(stack):
    stack.create(hot({"a": dummy()}), environment=settings(a={"hooks": "pre-update"}))
    for count in (1, 2):
        stack.begin_update()
        eventually(lambda count=count: sum("paused" in it.resource_status_reason for it in stack.events()) == count)
        stack.signal("a", {"unset_hook": "pre-update"})
        stack.wait("UPDATE_COMPLETE")


def test_a_failure_elsewhere_ends_a_pause(stack):
    template = hot({"a": dummy(), "b": dummy(fail=True)})
    stack.create(template, environment=settings(a={"hooks": "pre-create"}), expect="CREATE_FAILED")

    assert stack.show().stack_status_reason == "Resource CREATE failed: ValueError: resources.b: Test Resource failed b"
    with pytest.raises(exc.HTTPBadRequest, match="not paused"):
        stack.signal("a", {"unset_hook": "pre-create"})


def test_a_restricted_action_fails_the_update_before_anything_is_touched(stack, cloud):
    stack.create(hot({"nic": port(name="old"), "key": res("OS::Heat::RandomString")}))
    writes, changed = cloud.writes(), hot({"nic": port(name="new"), "key": res("OS::Heat::RandomString", length=9)})

    stack.update(changed, environment=settings(key={"restricted_actions": "replace"}), expect="UPDATE_FAILED")

    assert cloud.writes() == writes
    assert "resources.key: replace is restricted" in stack.show().stack_status_reason
    assert set(stack.statuses().values()) == {"CREATE_COMPLETE"}
    stack.update(changed, environment=settings(key={"restricted_actions": "update"}))


def test_a_command_refuses_hooks_and_restricted_actions_in_its_plan(stack, stoker, tmp_path):
    stack.create(hot({"a": dummy()}), environment=settings(a={"hooks": "pre-update", "restricted_actions": "update"}))
    (tmp_path / "new.yaml").write_text(str(hot({"a": dummy(value="new")})))
    (tmp_path / "env.yaml").write_text(str(settings(a={"restricted_actions": "update"})))

    with pytest.raises(InputError, match="hooks are not supported here"):
        stoker.plan(stack.name)
    with pytest.raises(InputError, match="a: update is restricted"):
        stoker.plan(stack.name, Source(tmp_path / "new.yaml", [tmp_path / "env.yaml"]))
