import email
import re
from uuid import UUID

import pytest

from stoker.model.errors import InputError, OperationFailed
from tests.support import actions, attr, change, dummy, hot, moved, outputs, param, ref, res

HIDDEN = {"word": {"type": "string", "hidden": True, "default": "hunter2"}}


def heat(name, **properties):
    return res(f"OS::Heat::{name}", **properties)


def made(stack, resource, attribute, **others):
    stack.apply(hot({"it": resource, **others}, outputs=outputs(it=attr("it", attribute))))
    return stack.outputs()["it"]


def parts_of(text):
    return [
        (part.get_content_type(), part.get_filename(), part.get_payload(decode=True).decode())
        for part in email.message_from_string(text).get_payload()
    ]


@pytest.mark.parametrize(
    ("type_", "value"),
    [("string", 5), ("number", "5"), ("boolean", "True"), ("json", {"a": [1]}), ("string", None)],
)
def test_a_values_type_vets_it_and_leaves_it_as_it_is(stack, type_, value):
    assert made(stack, heat("Value", type=type_, value=value), "value") == value


@pytest.mark.parametrize(
    ("resource", "complaint"),
    [
        (heat("Value"), "'value' is required"),
        (heat("Value", type="json", value=[1]), "must be a map"),
        (heat("Value", type="comma_delimited_list", value="a,b"), "must be a list"),
        (heat("Value", type="number", value=param("word")), "must be a number"),
        (heat("RandomString", length=513), "between 1 and 512"),
        (heat("RandomString", length=2, character_classes=[{"min": 3}]), "less than the minimums"),
        (heat("RandomString", character_classes=[]), "no characters"),
        (heat("RandomString", character_sequences=[{"sequence": ""}]), "must not be empty"),
        (heat("SoftwareConfig", inputs=[{"type": "String"}]), "'inputs.0.name' is required"),
        (heat("MultipartMime", parts=[{"config": "x", "type": "binary"}]), "must be one of"),
        (dummy(client_name="swift", entity_name="objects"), "cannot poll"),
    ],
)
def test_a_faulty_resource_is_refused(stack, resource, complaint):
    with pytest.raises(InputError, match=complaint) as refusal:
        stack.plan(hot({"it": resource}, parameters=HIDDEN))
    assert "hunter2" not in str(refusal.value)


def test_the_known_parts_of_a_value_stay_known_in_a_plan(stack):
    def template(salt):
        pair = heat("Value", value={"fixed": "x", "drawn": ref("random")})
        readers = {key: dummy(value=attr("pair", "value", key)) for key in ("fixed", "drawn")}
        return hot({"random": heat("RandomString", salt=salt), "pair": pair, **readers})

    stack.apply(template("a"))
    assert actions(stack.apply(template("b"))) == {"random": "replace", "pair": "update", "drawn": "update"}


def test_none_takes_anything_gives_null_and_never_updates(stack):
    given = outputs(attribute=attr("it", "any", "path"), reference=ref("it"))
    stack.apply(hot({"it": heat("None", a=1)}, outputs=given))
    assert stack.outputs() == {"attribute": None, "reference": str(UUID(stack.ids()["it"]))}
    assert actions(stack.plan(hot({"it": heat("None", b=[2])}, outputs=given))) == {}


@pytest.mark.parametrize(
    ("properties", "pattern"),
    [
        ({}, "[A-Za-z0-9]{32}"),
        ({"sequence": "octdigits", "length": 200}, "[0-7]{200}"),
        ({"character_classes": [{"class": "hexdigits"}], "length": 200}, "[0-9A-F]{200}"),
        ({"character_sequences": [{"sequence": "!", "min": 3}], "length": 4}, "!*[A-Za-z0-9]!*"),
        ({"character_classes": [], "character_sequences": [{"sequence": "é"}], "length": 3}, "ééé"),
    ],
)
def test_a_random_string_has_the_characters_asked_for(stack, properties, pattern):
    assert re.fullmatch(pattern, made(stack, heat("RandomString", **properties), "value"))


def test_a_random_string_is_secret_and_is_drawn_again_only_for_a_change(stack):
    def apply(**properties):
        given = outputs(value=attr("it", "value"), reference=ref("it"))
        stack.apply(hot({"it": heat("RandomString", **properties)}, outputs=given))
        return stack.outputs()

    first = apply(sequence="letters")
    assert first["value"] == first["reference"] != stack.ids()["it"]
    assert set(stack.show().secret_outputs) == {"value", "reference"}
    assert apply(character_classes=[{"class": "letters"}], salt=None) == first
    assert apply(sequence="letters", salt="new") != first


@pytest.mark.parametrize(
    ("edit", "action"),
    [
        ({"value": "b"}, "update"),
        ({"update_replace": True}, "update"),
        ({"value": "b", "update_replace": True}, "replace"),
        ({"update_replace_value": "x"}, "replace"),
    ],
)
def test_a_test_resource_is_replaced_when_told_to_be(stack, edit, action):
    assert made(stack, dummy(), "output") == "test_string"
    before = stack.ids()
    assert actions(stack.plan(hot({"it": dummy(**edit)}))) == {"it": action}
    assert made(stack, dummy(**edit), "output") == edit.get("value", "test_string")
    assert bool(moved(before, stack.ids())) == (action == "replace")


@pytest.mark.parametrize("exists", [False, True])
def test_a_test_resource_fails_a_create_or_an_update(stack, exists):
    if exists:
        stack.apply(hot({"it": dummy()}))
    with pytest.raises(OperationFailed, match=r"^it: Test Resource failed it$"):
        stack.apply(hot({"it": dummy(fail=True)}))


@pytest.mark.parametrize(
    "waits",
    [{"wait_secs": 50}, {"action_wait_secs": {"create": 50}}, {"attr_wait_secs": 50}, {"constraint_prop_secs": 50}],
)
def test_a_test_resource_waits_on_the_given_clock(stack, clock, waits):
    start = clock.now()
    stack.apply(hot({"it": dummy(**waits)}))
    assert clock.now() - start >= 50


def test_a_test_resource_polls_an_entity_while_it_waits(stack, sandbox):
    stack.apply(hot({"it": dummy(value="x", client_name="nova", entity_name="servers", wait_secs=3)}))
    # Each 404 is followed by a probe of the service, and asked again.
    assert [call.path for call in sandbox.calls] == ["/servers/x", "/servers", "/servers/x", "/servers"] * 3


def test_a_cloud_config_is_sorted_yaml_without_aliases(stack):
    config = heat("CloudConfig", cloud_config={"z": "é\nb", "b": attr("list", "value"), "a": attr("list", "value")})
    text = made(stack, config, "config", list=heat("Value", value=[1]))
    assert text == '#cloud-config\na:\n- 1\nb:\n- 1\nz: "\\xE9\\nb"\n'


def test_a_software_config_shows_its_whole_record(stack):
    inputs = [{"name": "a", "type": "Number", "default": "3"}, {"name": "b"}]
    shown = made(stack, heat("SoftwareConfig", config="ls", inputs=inputs, outputs=[{"name": "o"}]), "show")
    assert shown.pop("name").startswith(f"{stack.name}-it-")
    assert shown.pop("creation_time").endswith("Z")
    assert shown == {
        "id": str(UUID(stack.ids()["it"])),
        "group": "Heat::Ungrouped",
        "config": "ls",
        "inputs": [
            {"name": "a", "description": "", "type": "Number", "default": 3},
            {"name": "b", "description": "", "type": "String", "default": ""},
        ],
        "outputs": [{"name": "o", "description": "", "type": "String", "error_output": False}],
        "options": {},
    }


def test_a_multipart_joins_text_configs_and_the_parts_of_other_multiparts(stack):
    inner = heat("MultipartMime", parts=[{"config": "é", "filename": "x-shellscript.sh"}, {"config": ref("cloud")}])
    parts = [
        {"config": ref("inner"), "type": "multipart"},
        {"config": "no parts here", "type": "multipart"},
        {"config": "a", "subtype": "x-include-url", "filename": "a\nb: c"},
    ]
    others = {"inner": inner, "cloud": heat("CloudConfig", cloud_config={"a": 1})}
    assert parts_of(made(stack, heat("MultipartMime", parts=parts), "config", **others)) == [
        ("text/x-shellscript", "x-shellscript.sh", "é"),
        ("text/plain", None, "#cloud-config\na: 1\n"),
        ("text/x-include-url", "a b: c", "a"),
    ]


@pytest.mark.parametrize(
    "config", [heat("SoftwareConfig", config="ls"), heat("MultipartMime", parts=[{"config": "ls"}])]
)
def test_a_new_config_with_the_same_body_moves_only_what_reads_its_id(stack, config):
    readers = {"by_id": dummy(value=ref("it")), "by_body": dummy(value=attr("it", "config"))}
    stack.apply(hot({"it": config, **readers}))
    regrouped = res(config["type"], **config["properties"], group="script")
    assert actions(stack.apply(hot({"it": regrouped, **readers}))) == {"it": "replace", "by_id": "update"}


def test_whatever_embeds_a_secret_config_is_secret(stack):
    resources = {
        "script": heat("SoftwareConfig", config=param("word")),
        "joined": heat("MultipartMime", parts=[{"config": ref("script")}]),
        "reader": dummy(value=attr("joined", "config")),
    }
    template = hot(resources, parameters=HIDDEN, outputs=outputs(it=attr("reader", "output")))
    stack.apply(template)
    assert "hunter2" in stack.outputs()["it"]
    assert stack.show().secret_outputs == ("it",)
    assert "hunter2" not in repr(change(stack.plan(template, parameters={"word": "other"}), "reader"))
