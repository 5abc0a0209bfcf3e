"""python-heatclient and openstacksdk, with their own ways of waiting."""

import io
import json

import pytest
from heatclient.common import event_utils

from tests.support import attr, dummy, group, hot, outputs, param, port

pytestmark = pytest.mark.lab

TEMPLATE = hot(
    {"nic": port(), "g": group(2, dummy(value=param("word")))},
    parameters={"word": {"type": "string", "default": "one"}},
    outputs=outputs(words=attr("g", "output")),
)


def test_heatclient_sees_the_end_of_each_operation_in_the_events(stack, heat):
    def watch(action, marker=None):
        log = io.StringIO()
        options = {"poll_period": 0.02, "marker": marker, "out": log, "nested_depth": 1}
        status, _ = event_utils.poll_for_events(heat, stack.address, action=action, **options)
        assert status == f"{action}_COMPLETE"
        return log.getvalue()

    stack.begin_create(TEMPLATE)
    watch("CREATE")
    marker = stack.events()[-1].id
    stack.begin_update(parameters={"word": "two"})
    watch("UPDATE", marker)

    assert heat.stacks.output_show(stack.name, "words")["output"]["output_value"] == ["two", "two"]
    last = event_utils.get_events(heat, stack.name, {"sort_dir": "desc"}, nested_depth=1, limit=1)[0]
    assert (last.resource_name, last.physical_resource_id) == (stack.name, stack.id)


def test_openstacksdk_takes_a_stack_through_its_life(sdk, stack):
    service = sdk.orchestration

    made = service.create_stack(name=stack.name, template=TEMPLATE, tags=["a", "b"])
    stack.id = made.id
    service.wait_for_status(made, "CREATE_COMPLETE", ["CREATE_FAILED"], interval=0.02, wait=300)
    found = service.find_stack(stack.name)
    service.update_stack(found, template=TEMPLATE, parameters={"word": "two"})
    stack.wait("UPDATE_COMPLETE")

    assert (found.id, found.tags) == (stack.id, ["a", "b"])
    assert service.get_stack(stack.name).outputs[0]["output_value"] == ["two", "two"]
    assert {it.name for it in service.resources(found)} == {"nic", "g"}
    assert stack.name in [it.name for it in service.stacks()]
    assert next(service.stack_events(found)).resource_status == "UPDATE_COMPLETE"
    assert service.get_stack_template(found).resources == TEMPLATE["resources"]
    assert service.validate_template(TEMPLATE).parameters["word"]["Default"] == "one"
    service.delete_stack(found)
    service.wait_for_delete(found, interval=0.02, wait=300)
    assert service.find_stack(stack.name) is None


def test_ansibles_calls_make_a_stack_from_files(sdk, stack, tmp_path):
    (tmp_path / "child.yaml").write_text(json.dumps(TEMPLATE))
    (tmp_path / "top.yaml").write_text(json.dumps(hot({"child": {"type": "child.yaml"}})))

    stack.id = sdk.create_stack(stack.name, template_file=str(tmp_path / "top.yaml")).id

    assert "child/g/1" in stack.wait("CREATE_COMPLETE").ids()
    assert sdk.delete_stack(stack.name, wait=False)
    stack.wait("DELETE_COMPLETE")
    assert sdk.get_stack(stack.name) is None
