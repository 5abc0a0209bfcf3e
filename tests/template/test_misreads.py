"""What YAML or a file's encoding silently makes of a user's text is pointed out, and Heat's value is kept."""

import base64

import pytest

from stoker import InputError, Source
from tests.support import actions

HEAD = "heat_template_version: 2021-04-16\n"
STRING = HEAD + "parameters:\n  it: {type: string}\noutputs:\n  it: {value: {get_param: it}}\n"
HIDDEN = STRING.replace("string", "string, hidden: true")
HOST = "resources:\n  host:\n    type: OS::Nova::Server\n    properties:\n      image: cirros\n      flavor: m1.tiny\n"
HOST += "      networks: [{network: private}]\n"
LATIN = "#!/bin/sh\n# café\necho NAME\n".encode("latin-1")


def one(type_name, properties):
    return f"{HEAD}resources:\n  a:\n    type: {type_name}\n    properties: {properties}\n"


def replacing(params):
    return f"{{str_replace: {{template: V, params: {params}}}}}"


def warnings(plan):
    return [(it.location.file.rpartition("/")[2], it.location.line, it.message) for it in plan.warnings]


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("1.30", "1.3"),
        ("0644", "420"),
        ("52:54:00:12:34:56", "41135085296"),
        ("yes", "True"),
        ("no", "False"),
        ("true", "True"),
        ("1.0e+3", "1000.0"),
        ("1_000", "1000"),
        ("0x1F", "31"),
        ("+49", "49"),
    ],
)
def test_unquoted_text_keeps_heats_value_with_a_warning(stack, typed, value):
    plan = stack.apply(STRING, environment=f"parameters:\n  it: {typed}\n")

    [(file, line, message)] = warnings(plan)
    assert (file, line, stack.outputs()) == ("env.yaml", 2, {"it": value})
    assert f"'it' has {typed} without quotes" in message
    assert message.endswith(value)


@pytest.mark.parametrize(
    "typed", ["'1.30'", "1.3", "644", "True", "1e3", "2020-01-02", "fa:16:3e:00:00:01", "!!str 010"]
)
def test_text_that_comes_out_as_it_was_typed_has_no_warning(stack, typed):
    assert stack.plan(STRING, environment=f"parameters:\n  it: {typed}\n").warnings == ()


JSON = "parameters:\n  it: {type: json, default: {v: 0644}}\n"
WITH_DEFAULT = STRING.replace("string", "string, default: a")
PLACES = {
    "a default": (STRING.replace("string", "string, default: 0644"), 3),
    "a list's default": (STRING.replace("string}", "comma_delimited_list, default: [a,\n 0644]}"), 4),
    "a property": (one("OS::Neutron::Net", "{name: 0644}"), 5),
    "a list of strings": (one("OS::Neutron::Net", "{tags: [a, 0644]}"), 5),
    "metadata": (HEAD + HOST + "      metadata:\n        mode: 0644\n", 10),
    "a key": (HEAD + HOST + "      metadata:\n        0644: mode\n", 10),
    "a merged map": (HEAD + HOST + "      metadata:\n        <<: {mode: 0644}\n", 10),
    "map_merge": (HEAD + HOST + "      metadata: {map_merge: [{a: b}, {mode: 0644}]}\n", 9),
    "an alias": (one("OS::Heat::RandomString", "{length: &n 0x10,\n      salt: *n}"), 6),
    "an if": (one("OS::Neutron::Net", "{name: {if: [true, 0644, 0755]}}"), 5),
    "str_replace": (one("OS::Heat::Value", f"{{value: {replacing('{V: 0644}')}}}"), 5),
    "an output": (HEAD + f"outputs:\n  it:\n    value: {replacing('{V: 0644}')}\n", 4),
    "an item of a json parameter": (one("OS::Neutron::Net", "{name: {get_param: [it, v]}}") + JSON, 7),
    "a json parameter as params": (one("OS::Heat::Value", f"{{value: {replacing('{get_param: it}')}}}") + JSON, 7),
    "a config's input": (one("OS::Heat::SoftwareConfig", "{inputs: [{name: a, default: 0644}]}"), 5),
    "a template resource": (one("unit.yaml", "{it: 0644}"), 5),
    "a nested stack": (one("OS::Heat::Stack", "{template: {get_file: unit.yaml}, parameters: {it: 0644}}"), 5),
    "a group": (
        one("OS::Heat::ResourceGroup", "{count: 3, resource_def: {type: unit.yaml, properties: {it: 0644}}}"),
        5,
    ),
    "a chain": (
        one("OS::Heat::ResourceChain", "{resources: [OS::Neutron::Net], resource_properties: {name: 0644}}"),
        5,
    ),
    "cloud_config": (one("OS::Heat::CloudConfig", "{cloud_config: {users: [{passwd: 0644}]}}"), 5),
    "a structured config": (one("OS::Heat::StructuredConfig", "{config: {pin: 0644}}"), 5),
    "a json parameter in a free-form map": (one("OS::Heat::CloudConfig", "{cloud_config: {get_param: it}}") + JSON, 7),
    "a resource's metadata": (HEAD + HOST + "    metadata: {pin: 0644}\n", 9),
    "a size": (one("OS::Heat::RandomString", "{length: 0644}"), 5),
    "a number parameter": (STRING.replace("string", "number, default: 0644"), 3),
    "a condition": (WITH_DEFAULT + "conditions:\n  c: {not: {equals: [{get_param: it}, 0644]}}\n", 7),
    "a condition in an if": (WITH_DEFAULT + "  o: {value: {if: [{equals: [0644, {get_param: it}]}, a, b]}}\n", 6),
    "CloudFormation": ("AWSTemplateFormatVersion: 2010-09-09\nParameters:\n  It: {Type: String, Default: 0644}\n", 3),
}


@pytest.mark.parametrize("place", PLACES)
def test_it_is_pointed_out_once_wherever_it_may_be_meant_otherwise(stack, place):
    template, line = PLACES[place]

    [found] = warnings(stack.plan(template, {"unit.yaml": STRING}))

    assert found[:2] == ("top.yaml", line)
    assert ("0x10" if place == "an alias" else "0644") in found[2]


@pytest.mark.parametrize("typed", ["012345", "1.30", "52:54:00:12:34:56"])
def test_so_is_any_number_in_a_free_form_map_that_comes_out_otherwise(stack, typed):
    [(_, _, message)] = warnings(stack.plan(one("OS::Heat::CloudConfig", f"\n      cloud_config:\n        a: {typed}")))

    assert f"cloud_config has {typed} without quotes" in message


def test_so_is_a_number_in_a_json_file(stack):
    [found] = warnings(stack.plan(STRING, environment='{"parameters":\n {"it": 1.30}}'))

    assert found[:2] == ("env.yaml", 2)


@pytest.mark.parametrize(
    "template",
    [
        STRING.replace("string", "number, default: 1.30"),
        STRING.replace("string", "boolean, default: yes"),
        STRING.replace("string", "json, default: {mode: 0644}"),
        one("OS::Cinder::Volume", "{size: 0x10, read_only: no}"),
        one("OS::Heat::CloudConfig", "{cloud_config: {ssh_pwauth: yes, write_files: [{permissions: 0644}]}}"),
        one("OS::Heat::SoftwareConfig", "{inputs: [{name: a, type: Boolean, default: yes}]}"),
        HEAD + HOST + "      metadata: {managed: true, size: 3}\n      config_drive: yes\n",
        one("OS::Heat::CloudConfig", "{cloud_config: {a: 1.3, b: 30, c: 0, umask: 0022}}"),
        one("OS::Heat::Value", "{type: number, value: 1.30}"),
        one("OS::Heat::SoftwareConfig", "{inputs: [{name: a, type: Number, default: 1.30}]}"),
        one("OS::Cinder::Volume", "{size: 01}"),
        STRING.replace("string", "number, default: 1") + "conditions: {c: {equals: [{get_param: it}, 1.30]}}\n",
        one("OS::Heat::Value", "{value: [&nothing , *nothing, &word text]}"),
    ],
)
def test_a_number_or_a_boolean_that_is_meant_has_no_warning(stack, template):
    assert stack.plan(template).warnings == ()


def test_a_value_that_another_overrides_has_no_warning(stack):
    template = STRING.replace("string", "string, default: 0644")

    assert stack.plan(template, None, {"it": "a"}, "parameters: {it: 0755}").warnings == ()


@pytest.mark.parametrize("typed", ["07312", "&Zq7312"])
@pytest.mark.parametrize(
    ("template", "environment"),
    [
        (HIDDEN.replace("true", "true, default: a"), "parameters:\n  it: TYPED\n"),
        (
            HIDDEN.replace("true}", "true, default: a}") + "resources: {a: {type: unit.yaml}}",
            "parameter_defaults:\n  it: TYPED",
        ),
        (one("unit.yaml", "{it: TYPED }"), None),
        (one("unit.yaml", f"{{it: {replacing('{V: TYPED }')}}}"), None),
        (HEAD + HOST + "      admin_pass: TYPED\n", None),
        (
            one("OS::Heat::CloudConfig", "{cloud_config: {get_param: it}}")
            + "parameters: {it: {type: json, hidden: true}}",
            "parameters:\n  it: {password: TYPED }",
        ),
    ],
)
def test_a_hidden_value_is_pointed_out_and_not_shown(stack, template, environment, typed):
    unit = HIDDEN.replace("true", "true, default: a")
    texts = [it and it.replace("TYPED", typed) for it in (template, environment)]

    [(_, line, message)] = warnings(stack.plan(texts[0], {"unit.yaml": unit}, None, texts[1]))

    assert (line > 1, "hidden value without quotes" in message) == (True, True)
    assert not any(it in message for it in ("7312", str(0o7312)))


def test_a_word_that_reads_as_an_anchor_is_pointed_out(stack):
    plan = stack.apply(STRING.replace("string", "string, default: a"), environment="parameters:\n  it: &word\n")

    assert warnings(plan) == [("env.yaml", 2, "the parameter 'it' has &word without quotes, which YAML reads as null")]
    assert stack.outputs() == {"it": "a"}


def test_it_is_named_where_it_leaves_a_parameter_with_no_value(stack):
    with pytest.raises(InputError, match=r"env.yaml:2: .* has &word without quotes"):
        stack.plan(STRING, environment="parameters:\n  it: &word\n")


SPOILT = [
    "{\xa0get_param: it}",
    "{\u200bget_param: it}",
    "{get_param\xa0: it}",
    "{get_param:\xa0it}",
    "\xa0{get_param:\xa0it}",
]


@pytest.mark.parametrize("call", SPOILT)
def test_an_invisible_character_that_makes_a_call_plain_data_is_named(stack, call):
    [(_, line, message)] = warnings(
        stack.plan(STRING.replace("{value: {get_param: it}}", f"\n    value: {call}"), None, {"it": "a"})
    )

    assert (line, message.startswith("get_param is plain data"), "U+" in message) == (6, True, True)


def test_it_is_named_beside_the_error_that_it_causes(stack):
    with pytest.raises(InputError, match=r"top.yaml:5: get_param is plain data.*no-break space"):
        stack.plan(one("OS::Neutron::Net", "{name: {\xa0get_param: OS::stack_name}}"))


def test_a_no_break_space_in_ordinary_text_has_no_warning(stack):
    assert (
        stack.plan(one("OS::Heat::Value", "{value: ['if\xa0so', 'repeat: twice\xa0more', {a\xa0b: c}]}")).warnings == ()
    )


FILE = "{get_file: boot.sh}"
LATE = "{get_resource: net}"
NET = "  net: {type: OS::Neutron::Net}\n"
SCRIPTS = {
    "user_data": HEAD + HOST + f"      user_data: {FILE}\n",
    "str_replace": HEAD + HOST + f"      user_data: {{str_replace: {{template: {FILE}, params: {{I: b}}}}}}\n",
    "a value that is not known yet": HEAD
    + HOST
    + f"      user_data: {{str_replace: {{template: {FILE}, params: {{NAME: {LATE}}}}}}}\n{NET}",
    "a param": HEAD + HOST + f"      user_data: {replacing(f'{{V: {FILE}}}')}\n",
    "list_join": HEAD + HOST + f"      user_data: {{list_join: ['', [{LATE}, {FILE}]]}}\n{NET}",
    "a config": one("OS::Heat::SoftwareConfig", f"{{config: {FILE}}}"),
    "a component": one("OS::Heat::SoftwareComponent", f"{{configs: [{{tool: script, config: {FILE}}}]}}"),
    "a part of a message": one("OS::Heat::MultipartMime", f"{{parts: [{{config: {FILE}}}]}}"),
    "a nested template": one("unit.yaml", f"{{it: {{list_join: ['', [{FILE}, {LATE}]]}}}}") + NET,
    "a group": one(
        "OS::Heat::ResourceGroup",
        f"{{resource_def: {{type: OS::Heat::SoftwareConfig, properties: {{config: {FILE}}}}}}}",
    ),
}


def with_file(stack, template, content):
    source = stack.source(template, {"unit.yaml": STRING + HOST + "      user_data: {get_param: it}\n"})
    (stack.folder / "boot.sh").write_bytes(content)
    return stack.stoker.plan(stack.name, source)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("place", SCRIPTS)
def test_a_script_that_is_not_utf8_is_refused(stack, place, encoding):
    content = LATIN if encoding == "latin-1" else "#!/bin/sh\n".encode(encoding)

    with pytest.raises(InputError, match=r"yaml:\d+: .* comes from \S*boot.sh, which is not UTF-8"):
        with_file(stack, SCRIPTS[place], content)


@pytest.mark.parametrize(
    "template",
    [
        one("OS::Heat::CloudConfig", f"{{cloud_config: {{write_files: [{{encoding: b64, content: {FILE}}}]}}}}"),
        HEAD + HOST + f"      user_data: {{list_join: ['', ['base64 -d > /logo <<E\\n', {FILE}, E]]}}\n",
    ],
)
def test_elsewhere_such_a_file_is_passed_on_with_a_warning(stack, template):
    [(_, _, message)] = warnings(with_file(stack, template, LATIN))

    assert message == "get_file: the file is not UTF-8 text, so it is passed on in base64"


def joining(*items):
    return HEAD + HOST + f'      user_data: {{list_join: ["\\n", ["#!/bin/sh", {", ".join(items)}]]}}\n{NET}'


@pytest.mark.parametrize(
    "items",
    [
        ("echo a | base64 -d", FILE),
        ("echo a | base64 -d", LATE, FILE),
        ("base64 -d <<E", "YQ==", "E", '"# It\'s done"', FILE),
        (FILE, "echo a | base64 -d"),
    ],
)
def test_a_script_that_decodes_something_else_cannot_run_such_a_file(stack, items):
    with pytest.raises(InputError, match=r"boot\.sh, which is not UTF-8"):
        with_file(stack, joining(*items), LATIN)


@pytest.mark.parametrize(
    "items",
    [
        ("base64 -d >a <<'E'", FILE, "E"),
        ("A='", FILE, '"\'"', "echo $A | base64 -d"),
        ("tail -n +3 $0 | base64 -d; exit", FILE),
    ],
)
def test_a_script_may_decode_such_a_file(stack, items):
    assert actions(with_file(stack, joining(*items), LATIN))["host"] == "create"


def test_a_file_that_holds_base64_of_its_own_is_text(stack):
    assert with_file(stack, SCRIPTS["user_data"], b"IyEvYmluL3NoCiMgY2Fm6Qo=\n").warnings == ()


def test_a_file_that_is_saved_as_utf8_is_taken_from_then_on(stack):
    stack.stoker.apply(with_file(stack, one("OS::Heat::Value", f"{{value: {FILE}}}"), LATIN))

    assert with_file(stack, SCRIPTS["user_data"], b"#!/bin/sh\n").warnings == ()


def test_a_stack_that_has_such_a_script_already_is_checked_healed_and_changed(stack, cloud):
    """Its server has the base64, as if an earlier Stoker had made it."""
    stack.stoker.apply(with_file(stack, SCRIPTS["user_data"], base64.encodebytes(LATIN)))
    plan = with_file(stack, SCRIPTS["user_data"] + NET, LATIN)
    assert (actions(plan), len(plan.warnings)) == ({"net": "create"}, 1)
    stack.stoker.apply(plan)
    cloud.delete("server", stack.ids()["host"])

    assert (stack.check(), actions(stack.heal())) == ({"host": "missing"}, {"host": "create"})
    assert actions(stack.stoker.plan(stack.name, Source())) == {}
