"""The same files are no change, whichever client made the stack and whichever brings them next. An edit is one."""

import base64
import gzip
from itertools import product
from random import Random

import pytest
from heatclient.common.template_utils import get_template_contents
from heatclient.exc import HTTPBadRequest

from stoker import InputError

HEAD = "heat_template_version: 2021-04-16\n"
HOST = """\
resources:
  host:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: m1.tiny
      networks: [{network: private}]
      user_data_format: RAW
"""
SCRIPT = "      user_data: |\n        #!/bin/sh\n        true\n"
UNIT = HEAD + HOST + SCRIPT
FROM_PARAMETER = HEAD + HOST + "      user_data: {get_param: script}\nparameters:\n  script:\n    type: string\n"
GROUP = "resources:\n  units:\n    type: OS::Heat::ResourceGroup\n    properties:\n      resource_def: "

SHAPES = {
    "a literal block": {"top.yaml": UNIT},
    "a block that keeps its empty lines": {"top.yaml": UNIT.replace("|", "|+") + "\n\n"},
    "a folded block": {"top.yaml": UNIT.replace("|", ">")},
    "spaces after the last word": {"top.yaml": UNIT.replace("true\n", "true  \n   \n")},
    "Windows line ends and a byte-order mark": {"top.yaml": "\ufeff" + UNIT.replace("\n", "\r\n")},
    "a repeated key": {"top.yaml": UNIT.replace("      image:", "      user_data: old\n      image:")},
    "a nested template": {"top.yaml": HEAD + "resources:\n  unit: {type: lib/unit.yaml}\n", "lib/unit.yaml": UNIT},
    "two nested templates of one name": {
        "top.yaml": HEAD + "resources:\n  a: {type: a/unit.yaml}\n  b: {type: b/unit.yaml}\n",
        "a/unit.yaml": UNIT,
        "b/unit.yaml": UNIT + "outputs: {}\n",
    },
    "a template from the registry": {
        "top.yaml": HEAD + "resources:\n  unit: {type: My::Unit}\n",
        "env.yaml": "resource_registry: {My::Unit: unit.yaml}\n",
        "unit.yaml": UNIT,
    },
    "a group of templates": {"top.yaml": HEAD + GROUP + "{type: unit.yaml}\n", "unit.yaml": UNIT},
    "a scaling group that rolls": {
        "top.yaml": HEAD
        + "resources:\n  units:\n    type: OS::Heat::AutoScalingGroup\n"
        + "    update_policy: {rolling_update: {min_in_service: 1}}\n"
        + "    properties: {min_size: 1, max_size: 2, resource: {type: unit.yaml}}\n",
        "unit.yaml": UNIT,
    },
    "a group's definition that is passed down": {
        "top.yaml": HEAD + "resources:\n  pool: {type: lib/pool.yaml, properties: {member: {type: unit.yaml}}}\n",
        "lib/pool.yaml": HEAD + "parameters: {member: {type: json}}\n" + GROUP + "{get_param: member}\n",
        "unit.yaml": UNIT,
    },
    "a parameter's default": {"top.yaml": FROM_PARAMETER + "    default: |\n      true\n"},
    "an environment": {"top.yaml": FROM_PARAMETER, "env.yaml": "parameters:\n  script: |\n    true\n"},
    "the template of a str_replace": {
        "top.yaml": HEAD
        + HOST
        + "      user_data:\n        str_replace:\n          params: {A: b}\n          template: |\n            ls A\n"
    },
    "a config in a multipart message": {
        "top.yaml": HEAD
        + HOST
        + "      user_data: {get_resource: parts}\n"
        + "  parts: {type: OS::Heat::MultipartMime, properties: {parts: [{config: {get_resource: script}}]}}\n"
        + "  script:\n    type: OS::Heat::SoftwareConfig\n    properties:\n      config: |\n        true\n"
    },
    "a nested template's output": {
        "top.yaml": HEAD + HOST + "      user_data: {get_attr: [text, it]}\n  text: {type: text.yaml}\n",
        "text.yaml": HEAD + "outputs:\n  it:\n    value: |\n      true\n",
    },
    "a nested stack from get_file": {
        "top.yaml": HEAD + "resources:\n  it: {type: OS::Heat::Stack, properties: {template: {get_file: a/mid.yaml}}}",
        "a/mid.yaml": HEAD + "resources:\n  unit: {type: unit.yaml}\n" + HOST.removeprefix("resources:\n") + SCRIPT,
        "a/unit.yaml": UNIT,
    },
    "a template that is only text for a guest": {
        "top.yaml": HEAD + HOST + "      user_data: {get_file: unit.yaml}\n",
        "unit.yaml": "# For the guest\n" + UNIT,
    },
    "a file's name in plain data": {
        "top.yaml": HEAD + HOST + "      metadata: {type: unit.yaml, get_file: unit.yaml}\n",
        "unit.yaml": UNIT,
    },
    "dates, number keys, merges and files that are not Unix text": {
        "top.yaml": HEAD
        + HOST
        + "      metadata: {<<: {z: 1}, 7: 2020-01-02, yes: 1.50, a: {get_file: logo.png}}\n"
        + "      user_data: {get_file: boot.cmd}\n",
        "logo.png": b"\x89PNG\r\n\x1a\n",
        "boot.cmd": "rem cmd\r\necho café \r\n",
    },
}
ORDERS = [("heatclient", "command", "openstacksdk"), ("command", "openstacksdk", "heatclient")]


@pytest.mark.parametrize("order", ORDERS, ids=" then ".join)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_same_files_are_no_change(doors, cloud, shape, order):
    doors.write(SHAPES[shape])
    doors.bring(order[0])
    writes = cloud.writes()

    for door in (order[1], *order[1:], order[0]):
        assert (door, doors.foreseen(door), doors.bring(door)) == (door, set(), set())

    assert cloud.writes() == writes


@pytest.mark.parametrize(("first", "then"), list(product(["command", "heatclient"], repeat=2)))
@pytest.mark.parametrize(("old", "new"), [("true", "false"), ("true", " true"), ("sh\n", "sh \n"), ("sh\n", "sh\n\n")])
def test_an_edit_of_the_last_block_is_a_change(doors, first, then, old, new):
    doors.write({"top.yaml": UNIT})
    doors.bring(first)
    doors.edit("top.yaml", old, new)

    assert doors.bring(then) == {"host"}


@pytest.mark.parametrize(
    ("old", "new"), [(UNIT, UNIT.replace("|", "|-")), (UNIT.replace("|", "|-"), UNIT), (UNIT, UNIT[:-1] + " \n")]
)
def test_the_command_sees_an_edit_of_the_white_space_at_the_very_end(doors, old, new):
    doors.write({"top.yaml": old})
    doors.bring("command")
    doors.write({"top.yaml": new})

    assert doors.bring("command") == {"host"}


def test_it_still_does_once_it_has_taken_over_from_a_client(doors):
    doors.write({"top.yaml": UNIT.replace("|", "|+")})
    doors.bring("heatclient")
    doors.bring("command")
    doors.edit("top.yaml", "true\n", "true\n\n")

    assert doors.bring("command") == {"host"}


def test_a_line_end_in_quotes_is_an_edit(doors):
    doors.write({"top.yaml": HEAD + HOST + '      user_data: "true"\n'})
    doors.bring("heatclient")
    doors.edit("top.yaml", '"true"', '"true\\n"')

    assert doors.bring("command") == {"host"}


@pytest.mark.parametrize("steps", [0, 1])
def test_the_block_is_kept_through_other_edits_and_when_it_is_no_longer_last(doors, steps):
    doors.write({"top.yaml": UNIT})
    doors.bring("heatclient")
    for _ in range(steps):
        doors.bring("command")
    doors.write({"top.yaml": UNIT.replace("m1.tiny", "m1.small") + "  word: {type: OS::Heat::RandomString}\n"})

    assert (doors.bring("command"), doors.bring("command")) == ({"word"}, set())


@pytest.mark.parametrize("door", ["heatclient", "openstacksdk"])
@pytest.mark.parametrize(("shape", "file"), [("a literal block", "top.yaml"), ("a nested template", "lib/unit.yaml")])
@pytest.mark.parametrize("tails", [("", "outputs: {a: {value: 1}}\n"), ("outputs: {a: {value: 1}}\n", "")])
def test_a_block_that_leaves_or_reaches_the_end_is_no_change_for_one_client(doors, door, shape, file, tails):
    doors.write(SHAPES[shape] | {file: UNIT + tails[0]})
    doors.bring(door)

    for tail in (tails[1], tails[1], *tails):
        doors.write({file: UNIT + tail})
        assert (doors.foreseen(door), doors.bring(door)) == (set(), set())
    assert doors.foreseen("command") == set()


@pytest.mark.parametrize(("old", "new"), [("true", "false"), ("true", "true "), ("|", "|-")])
def test_a_client_can_edit_a_block_that_has_left_the_end(doors, old, new):
    doors.write({"top.yaml": UNIT + "outputs: {}\n"})
    doors.bring("heatclient")
    doors.edit("top.yaml", "outputs: {}", "outputs: {a: {value: 1}}")
    doors.edit("top.yaml", old, new)

    assert doors.bring("heatclient") == {"host"}


def test_the_files_may_come_from_another_folder(doors, tmp_path):
    doors.write(SHAPES["a group of templates"])
    doors.bring("heatclient")
    doors.folder = doors.folder.rename(tmp_path / "checkout")

    assert doors.foreseen("command") == set()
    doors.edit("unit.yaml", "true", "false")
    assert doors.bring("command") == {"units/0/host"}


def test_a_group_of_another_file_is_a_change(doors):
    doors.write(SHAPES["a group of templates"] | {"other.yaml": UNIT.replace("true", "false")})
    doors.bring("heatclient")
    doors.edit("top.yaml", "unit.yaml", "other.yaml")

    assert doors.bring("command") == {"units/0/host"}


def test_an_edit_of_a_template_that_is_only_text_is_a_change(doors):
    doors.write(SHAPES["a template that is only text for a guest"])
    doors.bring("heatclient")
    doors.bring("command")
    doors.edit("unit.yaml", "For the guest", "For a guest")

    assert doors.bring("command") == {"host"}


def test_a_nested_stack_is_unchanged_by_its_own_file_from_a_client(doors):
    doors.write(SHAPES["a nested template"])
    doors.bring("command")
    ids = doors.ids()
    _, template = get_template_contents(str(doors.folder / "lib/unit.yaml"))

    doors.stack.nested("unit").update(template)

    assert doors.ids() == ids


def test_a_client_gets_back_the_files_that_it_sent_and_may_send_them_again(doors):
    stack = doors.stack
    doors.write(SHAPES["a group of templates"])
    doors.bring("command")
    doors.bring("heatclient")
    ids, sent = doors.ids(), doors.body("heatclient")

    template, files = stack.heat.stacks.template(stack.address), stack.heat.stacks.files(stack.address)
    stack.update(template, files).update(parameters={}, files=files)

    assert (template, files, doors.ids()) == (sent["template"], sent["files"], ids)


def test_a_renamed_server_keeps_its_block(doors):
    doors.write({"top.yaml": UNIT})
    doors.bring("heatclient")
    doors.stoker.move(doors.stack.name, "host", "web")
    doors.edit("top.yaml", "host:", "web:")

    assert doors.foreseen("command") == set()


def test_a_saved_plan_a_heal_and_a_new_parameter_keep_the_block(doors, tmp_path):
    stoker, name = doors.stoker, doors.stack.name
    doors.write({"top.yaml": UNIT})
    doors.bring("heatclient")
    ids = doors.ids()

    stoker.save_plan(doors.plan(), tmp_path / "saved")
    stoker.apply(stoker.load_plan(name, tmp_path / "saved"))

    assert (stoker.plan_heal(name).changed, stoker.plan(name).changed, doors.ids()) == (False, False, ids)


def test_a_faulty_template_is_still_refused_with_its_line(doors):
    doors.write({"top.yaml": UNIT})
    doors.bring("heatclient")
    doors.edit("top.yaml", "image: cirros", "image: [cirros")

    with pytest.raises(InputError, match=r"top.yaml:\d+: not valid YAML"):
        doors.plan()


@pytest.mark.parametrize("door", ["heatclient", "openstacksdk"])
@pytest.mark.parametrize(
    "content",
    [
        *("#!/bin/sh\n# café\n".encode(it) for it in ("latin-1", "utf-16-le")),
        "true".encode("utf-16"),
        gzip.compress(b"a", mtime=0),
    ],
)
def test_a_script_from_a_client_that_is_not_utf8_is_refused(doors, door, content):
    doors.write({"top.yaml": HEAD + HOST + "      user_data: {get_file: boot.sh}\n", "boot.sh": content})

    with pytest.raises(HTTPBadRequest, match=r"boot\.sh, which is not UTF-8"):
        doors.bring(door)


def test_a_random_key_in_base64_is_no_such_script(doors):
    script = "      user_data: {str_replace: {template: echo KEY, params: {KEY: {get_file: key}}}}\n"
    doors.write({"top.yaml": HEAD + HOST + script, "key": base64.encodebytes(Random(0).randbytes(32))})

    assert doors.bring("heatclient") == {"host"}
