"""What a stack, its resources and its previews look like."""

import json

import pytest

from tests.support import attr, dummy, group, hot, outputs, param, ref, res

CHILD = {"child.yaml": hot({"inner": dummy()}, description="The child.")}


@pytest.mark.lab
def test_parameters_are_shown_as_heat_spells_them(stack, sdk):
    declared = {
        "text": {"type": "string", "default": 5},
        "count": {"type": "number", "default": "1.50"},
        "flag": {"type": "boolean", "default": "yes"},
        "items": {"type": "comma_delimited_list", "default": ["a", "b"]},
        "data": {"type": "json", "default": '{"a":[true]}'},
        "key": {"type": "json", "hidden": True, "default": {"a": 1}},
    }

    shown = stack.create(hot({}, parameters=declared)).show().parameters

    assert shown.pop("OS::project_id")
    assert shown == {
        "OS::stack_id": stack.id,
        "OS::stack_name": stack.name,
        "text": "5",
        "count": "1.5",
        "flag": "True",
        "items": "a,b",
        "data": '{"a": [true]}',
        "key": "******",
    }


def test_a_stack_shows_its_settings_and_heats_stock_texts(stack, http):
    stack.create(hot({}, outputs=outputs(o=[1])), tags="a,b", timeout_mins=7, disable_rollback=False)

    shown = http.get(stack.path).json()["stack"]

    expected = {
        "stack_status_reason": "Stack CREATE completed successfully",
        "description": "No description",
        "tags": ["a", "b"],
        "timeout_mins": 7,
        "disable_rollback": False,
        "parent": None,
        "updated_time": None,
        "outputs": [{"output_key": "o", "description": "No description given", "output_value": [1]}],
    }
    assert {key: shown[key] for key in expected} == expected
    assert "outputs" not in http.get(f"{stack.path}?resolve_outputs=False").json()["stack"]
    assert http.get(f"{stack.path}/outputs/other").json()["error"]["type"] == "NotFound"


def test_what_a_stack_was_made_from_comes_back(stack, heat):
    template = hot({"c": res("child.yaml")}, parameters={"key": {"type": "string", "hidden": True}})
    stack.create(template, CHILD, parameters={"key": "hush"}, environment={"parameter_defaults": {"x": 1}})

    environment = heat.stacks.environment(stack.name)

    assert heat.stacks.template(stack.name) == template
    assert heat.stacks.files(stack.name) == {"child.yaml": json.dumps(CHILD["child.yaml"])}
    assert (environment["parameters"], environment["parameter_defaults"]) == ({"key": "******"}, {"x": 1})


def test_a_resource_shows_its_readers_its_holder_and_its_attributes(stack, heat, http):
    first = dummy(value="v") | {"metadata": {"k": 1}, "description": "Mine."}
    stack.create(hot({"first": first, "c": res("child.yaml") | {"depends_on": "first"}}), CHILD)

    rows = stack.resources()

    assert rows["first"].required_by == ["c"]
    assert rows["first"].resource_status_reason == "state changed"
    assert ("parent_resource" in rows["c"].to_dict(), rows["c/inner"].parent_resource) == (False, "c")
    assert stack.nested("c").show().parent == stack.id
    shown = heat.resources.get(stack.name, "first")
    assert (shown.attributes["output"], shown.description) == ("v", "Mine.")
    assert heat.resources.metadata(stack.name, "first") == {"k": 1}
    assert http.get(f"{stack.path}/resources/other").json()["error"]["type"] == "ResourceNotFound"


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("", {"a", "b", "c"}),
        ("nested_depth=1", {"a", "b", "c", "inner"}),
        ("name=a&name=c", {"a", "c"}),
        ("type=Test&nested_depth=9", {"a", "b", "inner"}),
        ("status=FAILED", {"b"}),
        ("status=CREATE_COMPLETE", {"a", "c"}),
        ("action=check", {"b"}),
        ("name=a&status=FAILED", set()),
    ],
)
def test_resources_are_filtered(stack, http, query, names):
    stack.create(hot({"a": dummy(), "b": dummy(), "c": res("child.yaml")}), CHILD).mark("b")

    assert {it["resource_name"] for it in http.get(f"{stack.path}/resources?{query}").json()["resources"]} == names


def test_a_new_stacks_preview_shows_a_holder_as_the_list_of_its_contents(heat):
    template = hot({"a": dummy(value="v"), "g": group(2, res("child.yaml")), "h": group(0, dummy()), "z": dummy()})
    files = {name: json.dumps(it) for name, it in CHILD.items()}

    preview = heat.stacks.preview(stack_name="new", template=template, files=files)

    def names(row):
        return [names(it) for it in row] if isinstance(row, list) else f"{row['stack_name']}:{row['resource_name']}"

    assert names(preview.resources) == ["new:a", [["new-g-0:inner"], ["new-g-1:inner"]], [], "new:z"]
    first = preview.resources[0]
    assert (preview.id, first["resource_identity"]["stack_id"], first["creation_time"]) == ("None", "None", None)
    assert (first["resource_action"], first["resource_status"], first["properties"]["value"]) == (
        "INIT",
        "COMPLETE",
        "v",
    )
    assert list(heat.stacks.list()) == []


def test_an_updates_preview_counts_a_kept_holder_as_updated_and_opens_it_on_request(stack, http):
    kept = {"same": dummy(), "c": res("child.yaml")}
    stack.create(hot(kept | {"gone": dummy(), "edited": dummy(), "swapped": dummy()}), CHILD)
    edited = kept | {"new": dummy(), "edited": dummy(value="2"), "swapped": dummy(update_replace_value="2")}

    def sections(query):
        changes = http.patch(f"{stack.path}/preview?{query}", json={"template": hot(edited)}).json()["resource_changes"]
        assert all({"properties", "attributes"} <= row.keys() for rows in changes.values() for row in rows)
        return {section: {row["resource_name"] for row in rows} for section, rows in changes.items()}

    flat = {"added": {"new"}, "deleted": {"gone"}, "replaced": {"swapped"}, "updated": {"c", "edited"}}
    assert sections("") == flat | {"unchanged": {"same"}}
    assert sections("show_nested=true") == flat | {"unchanged": {"same", "inner"}}


def test_validate_describes_each_parameter_for_a_form(heat):
    size = [{"range": {"min": 1, "max": 9}, "description": "Small."}, {"modulo": {"step": 2, "offset": 1}}]
    declared = {
        "size": {"type": "number", "default": 3, "label": "Size", "tags": ["t"], "constraints": size},
        "image": {"type": "string", "constraints": [{"custom_constraint": "glance.image", "description": "Any."}]},
        "key": {"type": "string", "hidden": True, "default": "k", "constraints": [{"allowed_pattern": "[a-z]"}]},
    }
    groups = [{"label": "All", "parameters": ["size"]}]
    template = hot({}, description="Top.", parameters=declared, parameter_groups=groups)

    reply = heat.stacks.validate(template=template, parameters={"size": 5}, ignore_errors="99001")

    text = {"Type": "String", "Description": "", "NoEcho": "false"}
    assert (reply["Description"], reply["ParameterGroups"]) == ("Top.", groups)
    assert reply["Environment"]["parameters"] == {"size": 5}
    assert reply["Parameters"] == {
        "size": text
        | {"Type": "Number", "Label": "Size", "Default": 3, "Value": 5, "Tags": ["t"]}
        | {"MinValue": 1, "MaxValue": 9, "Step": 2, "Offset": 1, "ConstraintDescription": "Small."},
        "image": text | {"Label": "image", "CustomConstraint": "glance.image", "ConstraintDescription": "Any."},
        "key": text | {"Label": "key", "NoEcho": "true", "Default": "k", "AllowedPattern": "[a-z]"},
    }


def test_validate_shows_nested_parameters_only_on_request(heat):
    child = hot({"v": dummy(value=param("p"))}, parameters={"p": {"type": "string"}})
    fields = {"template": hot({"g": group(3, res("child.yaml", p="x"))}), "files": {"child.yaml": json.dumps(child)}}

    (member,) = heat.stacks.validate(**fields, show_nested=True)["NestedParameters"]["g"]["NestedParameters"].values()

    assert (member["Type"], member["Parameters"]["p"]["Value"]) == ("child.yaml", "x")
    flat = heat.stacks.validate(**fields | {"template": hot({"c": res("child.yaml", p="x")})})
    assert "NestedParameters" not in flat
    assert flat["Environment"]["resource_registry"] == {"child.yaml": "child.yaml", "resources": {}}


def test_a_bad_template_is_refused_with_all_of_its_problems(http):
    template = hot({"a": dummy(valeu=1), "b": dummy(value=ref("nobody")), "c": dummy(value=attr("a", "outptu"))})

    reply = http.post("/stacks", json={"stack_name": "bad", "template": template})

    error = reply.json()["error"]
    assert (reply.status_code, error["type"]) == (400, "StackValidationFailed")
    assert all(word in error["message"] for word in ("valeu", "nobody", "outptu"))
    assert len(error["message"].splitlines()) == 3


def test_a_name_that_is_taken_is_a_conflict(stack, http):
    stack.create(hot({}))

    reply = http.post("/stacks", json={"stack_name": stack.name, "template": hot({})})

    assert (reply.status_code, reply.json()["code"], reply.json()["error"]["type"]) == (409, 409, "StackExists")
