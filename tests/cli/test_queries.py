import json

import pytest

pytestmark = pytest.mark.both_ways

APPLY = ("apply", "s", "-t", "t.yaml", "--yes")


def test_only_output_and_show_as_json_reveal_secrets(stoker):
    secret = {"get_param": "password"}
    stoker.template(
        parameters={"password": {"type": "string", "hidden": True}},
        resources={"copy": {"type": "OS::Heat::Value", "properties": {"value": secret}}},
        outputs={"password": {"value": secret}},
    )
    quiet = [
        stoker(*APPLY, "--parameter", "password=hunter1"),
        stoker(*APPLY, "--parameter", "password=hunter2", "--json"),
        stoker("heal", "s", "copy", "--yes", "--json"),
        stoker("show", "s"),
        stoker("events", "s"),
    ]
    assert [result.args for result in quiet if "hunter" in result.stdout + result.stderr] == []
    assert stoker("output", "s", "password").stdout == "hunter2\n"
    assert stoker.json("show", "s")["outputs"] == {"password": "hunter2"}


def test_an_output_is_bare_if_it_is_a_string_and_else_json(stoker):
    outputs = {"text": "a\tb\r\nc", "list": ["a", True, None]}
    stoker.template(outputs={key: {"value": value} for key, value in outputs.items()})
    stoker(*APPLY)
    with (stoker.folder / "out").open("wb") as file:
        stoker("output", "s", "text", stdout=file)
    assert (stoker.folder / "out").read_bytes() == b"a\tb\r\nc\n"
    assert json.loads(stoker("output", "s", "list").stdout) == outputs["list"]
    assert stoker.json("output", "s") == outputs
    assert "Did you mean 'text'?" in stoker("output", "s", "txet", status=2).stderr


def test_a_stack_is_in_the_list_with_its_events(simple):
    simple(*APPLY)
    assert simple("list").stdout.splitlines()[1].split()[:3] == ["s", "CREATE_COMPLETE", "sandbox"]
    events = [event["status"] for event in simple.json("events", "s")["events"] if event["path"] == "thing"]
    assert events == ["CREATE_IN_PROGRESS", "CREATE_COMPLETE"]


def test_types_are_described_without_a_cloud(stoker):
    no_cloud = {"STOKER_CLOUD": ""}
    assert "OS::Nova::Server" in [each["name"] for each in stoker.json("types", env=no_cloud)["types"]]
    assert "networks[].port" in stoker("types", "OS::Nova::Server", env=no_cloud).stdout


def test_a_graph_has_nested_stacks_as_clusters_and_quotes_names(stoker):
    group = {"count": 1, "resource_def": {"type": "OS::Heat::None"}}
    stoker.template(
        resources={
            'a"b\\': {"type": "OS::Heat::None"},
            "group": {"type": "OS::Heat::ResourceGroup", "properties": group, "depends_on": 'a"b\\'},
        }
    )
    stoker(*APPLY)
    dot = stoker("graph", "s").stdout
    assert '"group/0"' in dot.partition('subgraph "cluster_group" {')[2].partition("}")[0]
    assert r'"group" -> "a\"b\\";' in dot
    assert {"from": "group", "to": 'a"b\\'} in stoker.json("graph", "s")["edges"]


NASTY = "[bold]é\x1b]0;title\x07\x9b\u202e"


@pytest.fixture
def nasty(stoker):
    properties = {"value": NASTY, "fail": {"get_param": "fail"}}
    stoker.template(
        parameters={"fail": {"type": "boolean", "default": False}},
        resources={NASTY: {"type": "OS::Heat::TestResource", "properties": properties}},
        outputs={"text": {"value": NASTY}},
    )
    return stoker


def test_text_stays_text_in_an_ascii_locale(nasty):
    env = {"PYTHONIOENCODING": "ascii"}
    results = [nasty(*APPLY, "--parameter", "fail=true", status=1, env=env)]
    results += [nasty(*words, env=env) for words in (APPLY, ("show", "s"), ("events", "s"), ("graph", "s"))]
    for result in results:
        assert "[bold]" in result.stdout
        assert (result.stdout + result.stderr).replace("\n", "").isprintable()


def test_text_stays_text_on_a_terminal(nasty):
    for screen in (nasty.on_terminal(*APPLY), nasty.on_terminal("output", "s", "text")):
        assert r"[bold]é\x1b]0;title\x07\x9b\u202e" in screen
        assert not set(screen) & set("\x07\x9b\u202e")
