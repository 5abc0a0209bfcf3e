"""The mask, sent back, keeps a secret. Where there is none to keep it is refused."""

import json

import pytest
import yaml
from heatclient import exc

from tests.api.tacker import Vnf
from tests.planted import HIDDEN, hiding
from tests.support import dummy, group, hot, outputs, param, res, server

MASK, WORD = "******", "Zq7-secret"
ONE = hot({"host": server(user_data=param("word"))}, parameters={"word": HIDDEN}, outputs=outputs(word=param("word")))
UNIT = {"unit.yaml": hiding("word")}


def ways_in(value):
    return {
        "parameter": {"parameters": {"word": value}},
        "environment": {"environment": {"parameters": {"word": value}}},
        "environment as text": {"environment": f"parameters: {{word: '{value}'}}"},
        "default": {"environment": {"parameter_defaults": {"word": value}}},
        "file": {"files": {"e.yaml": f"parameters:\n  word: '{value}'"}, "environment_files": ["e.yaml"]},
        "default in a file": {
            "files": {"e.yaml": f"parameter_defaults:\n  word: '{value}'"},
            "environment_files": ["e.yaml"],
        },
    }


@pytest.mark.parametrize("way", ways_in(""))
@pytest.mark.parametrize("template", [ONE, None], ids=["put", "patch"])
def test_the_mask_keeps_the_secret_in_an_update_and_its_preview(stack, http, way, template):
    before = stack.create(ONE, **ways_in(WORD)[way]).ids()
    body = {"template": template, **ways_in(MASK)[way]}

    preview = http.request("PUT" if template else "PATCH", f"{stack.path}/preview", json=body).json()
    stack.update(**body)

    assert [section for section, rows in preview["resource_changes"].items() if rows] == ["unchanged"]
    assert (stack.ids(), stack.outputs()) == (before, {"word": WORD})


@pytest.mark.parametrize("way", ways_in(""))
def test_the_mask_is_refused_where_there_is_nothing_to_keep(stacks, http, way):
    fields, empty = ways_in(MASK)[way], stacks().create(hot({}))

    replies = [
        *(
            http.post(path, json={"stack_name": "new", "template": ONE, **fields})
            for path in ("/stacks", "/stacks/preview")
        ),
        *(http.request(method, empty.path, json={"template": ONE, **fields}) for method in ("PUT", "PATCH")),
    ]

    assert [reply.status_code for reply in replies] == [400] * 4
    assert all("'word' is ******" in reply.text and "Give the real value" in reply.text for reply in replies)
    assert ("e.yaml:2" in replies[0].text) == ("file" in way)
    assert http.post("/validate", json={"template": ONE, **fields}).ok


def test_the_mask_in_a_groups_definition_is_refused(stack, http):
    stack.create(hot({"units": group(1, res("unit.yaml", word=WORD))}), UNIT)
    body = {"template": hot({"units": group(1, res("unit.yaml", word=MASK))}), "files": {"unit.yaml": json.dumps(ONE)}}

    replies = [http.put(stack.path, json=body), http.post("/stacks", json={"stack_name": "new", **body})]

    assert [(it.status_code, "'word' is ******" in it.text) for it in replies] == [(400, True)] * 2
    assert stack.nested("units/0").outputs() == {"word": WORD}


def test_an_adopt_refuses_the_mask_unless_the_request_gives_the_value(stack, http):
    template = hot({}, parameters={"word": HIDDEN}, outputs=outputs(word=param("word")))
    data = json.dumps({"template": template, "environment": {"parameters": {"word": MASK}}, "resources": {}})

    refused = http.post("/stacks", json={"stack_name": "new", "adopt_stack_data": data})
    stack.create(None, adopt_stack_data=data, parameters={"word": WORD}, expect="ADOPT_COMPLETE")

    assert (refused.status_code, stack.outputs()) == (400, {"word": WORD})


def test_the_mask_keeps_a_value_that_came_from_a_default(stack):
    def template(default):
        return {**ONE, "parameters": {"word": {**HIDDEN, "default": default}}}

    stack.create(template(WORD))

    assert stack.update(template("another"), parameters={"word": MASK}).outputs() == {"word": WORD}


def test_a_real_value_wins_over_a_mask_that_it_overrides(stack):
    stack.create(ONE, **ways_in(MASK)["file"], parameters={"word": WORD})

    assert stack.outputs() == {"word": WORD}
    assert stack.update(ONE, **ways_in(MASK)["file"], parameters={"word": "new"}).outputs() == {"word": "new"}


def test_asterisks_are_text_in_a_parameter_that_is_not_hidden_and_in_a_template(stack):
    child = hot({"it": dummy(value=MASK)}, parameters={"word": {"type": "string"}}, outputs=outputs(word=param("word")))
    template = {**child, "resources": {"child": res("child.yaml", word="plain")}}
    stack.create(template, {"child.yaml": child}, parameters={"word": MASK})

    nested = stack.nested("child").update(child, parameters={"word": MASK})

    assert stack.outputs() == nested.outputs() == {"word": MASK}


def test_a_secret_that_is_merged_from_several_files_is_kept_once(stack, heat):
    template = hot({}, parameters={"word": {"type": "json", "hidden": True}}, outputs=outputs(word=param("word")))
    strategy = {"parameter_merge_strategies": {"word": "deep_merge"}}
    files = {f"{name}.yaml": {"parameters": {"word": {"keys": [name]}}, **strategy} for name in "ab"}
    stack.create(template, files, environment_files=list(files))
    shown = heat.stacks.files(stack.address)

    stack.update(template, shown, environment_files=list(files))

    assert stack.outputs() == {"word": {"keys": ["a", "b"]}}
    with pytest.raises(exc.HTTPBadRequest, match="cannot be merged from"):
        stack.begin_update(template, {**shown, "b.yaml": files["b.yaml"]}, environment_files=list(files))


def test_only_the_values_of_environments_are_masked_in_the_files(stack, heat):
    child = hot({}, parameters={"word": {**HIDDEN, "default": "in-the-text"}})
    template = hot(
        {"child": res("child.yaml"), "it": dummy(value={"get_file": "data.yaml"})}, parameters={"word": HIDDEN}
    )
    kept = {
        "child.yaml": yaml.safe_dump(child),
        "data.yaml": "parameters: {word: data}",
        "plain.yaml": "parameter_defaults: {a: 1} # Why",
    }
    stack.create(template, {**kept, "e.yaml": f"parameters: {{word: {WORD}}}"}, environment_files=["e.yaml"])

    assert heat.stacks.files(stack.address) == {**kept, "e.yaml": "parameters:\n  word: '******'\n"}
    heat.stacks.update(stack.address, existing=True, template=hot({}), files={"child.yaml": json.dumps(hot({}))})
    assert WORD not in json.dumps(heat.stacks.files(stack.wait("UPDATE_COMPLETE").address))


def test_tackers_heal_of_everything_passes_over_a_masked_file_that_it_does_not_use(http, heat):
    template = hot({"unit": res("unit.yaml", word=param(["nfv", "word"]))}, parameters={"nfv": {"type": "json"}})
    vnf = Vnf(http)
    vnf.instantiate(template, {**UNIT, "e.yaml": {"parameter_defaults": {"word": "unused"}}}, {"word": WORD})
    assert MASK in heat.stacks.files(vnf.address)["e.yaml"]

    vnf.heal_all()

    assert vnf.resource(vnf.address, "unit")["attributes"] == {"word": WORD}
    vnf.terminate()


def test_a_nested_stack_keeps_what_is_passed_down_and_goes_on_hiding_it(stack, heat):
    declared = {"text": {"type": "string"}, "map": {"type": "json"}, "list": {"type": "comma_delimited_list"}}
    child = hot({}, parameters=declared, outputs=outputs(**{name: param(name) for name in declared}))
    passed = res("child.yaml", text=param("word"), map={"user": "a", "key": param("word")}, list=["a", param("word")])
    stack.create(hot({"child": passed}, parameters={"word": HIDDEN}), {"child.yaml": child}, parameters={"word": WORD})
    nested = stack.nested("child")
    shown = {name: nested.show().parameters[name] for name in declared}

    nested.update(child, parameters={**shown, "map": shown["map"].replace('"a"', '"b"')})

    assert nested.outputs() == {"text": WORD, "map": {"user": "b", "key": WORD}, "list": ["a", WORD]}
    assert WORD not in json.dumps([nested.show().parameters, heat.stacks.environment(nested.address)])


@pytest.mark.parametrize("template", [UNIT["unit.yaml"], None], ids=["put", "patch"])
def test_a_nested_stack_keeps_the_secret_that_it_was_given_by_its_own_id(stack, template):
    nested = stack.create(hot({"unit": res("unit.yaml", word=WORD)}), UNIT).nested("unit")
    nested.update(template, parameters={"word": "its own"})

    assert nested.update(template, parameters={"word": MASK}).outputs() == {"word": "its own"}


def test_a_nested_stack_refuses_the_mask_for_a_new_parameter_or_a_new_member(stack, heat):
    stack.create(hot({"units": group(1, res("unit.yaml", word=WORD))}), UNIT)
    members = heat.stacks.template(stack.nested("units").address)
    members["resources"]["1"] = members["resources"]["0"]

    with pytest.raises(exc.HTTPBadRequest, match=r"'new' is .* no value there to keep"):
        stack.nested("units/0").begin_update(hiding("new"), parameters={"new": MASK})
    with pytest.raises(exc.HTTPBadRequest, match=r"member '1' is .* no value there to keep"):
        stack.nested("units").begin_update(members, UNIT)


@pytest.mark.parametrize("secret", ["definition", "properties"])
def test_a_group_keeps_members_of_which_a_whole_map_is_secret(stack, heat, secret):
    given = {"definition": res("unit.yaml", word=WORD), "properties": {"word": WORD}}[secret]
    member = {"definition": param("given"), "properties": {"type": "unit.yaml", "properties": param("given")}}[secret]
    template = hot({"units": group(1, member)}, parameters={"given": {"type": "json", "hidden": True}})
    units = stack.create(template, UNIT, parameters={"given": given}).nested("units")

    units.update(heat.stacks.template(units.address), UNIT)

    assert stack.nested("units/0").outputs() == {"word": WORD}
