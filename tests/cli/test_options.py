import json

import pytest


@pytest.fixture
def echo(stoker):
    """A shell whose `t.yaml` gives its parameters back as outputs."""
    parameters = {name: {"type": "string", "default": "-"} for name in "ab"}
    parameters["items"] = {"type": "comma_delimited_list", "default": []}
    stoker.template(parameters=parameters, outputs={name: {"value": {"get_param": name}} for name in parameters})
    (stoker.folder / "value.txt").write_text("x;y\n")
    (stoker.folder / "first.yaml").write_text("parameters: {a: first, b: first}")
    (stoker.folder / "last.yaml").write_text("parameters: {b: last}")
    return stoker


PARAMETERS = {
    "a lone option is split at semicolons": (["--parameter", "a=1;b=2"], {}, {"a": "1", "b": "2"}),
    "repeated options are not split": (["--parameter", "a=1;b=2", "--parameter", "b="], {}, {"a": "1;b=2", "b": ""}),
    "a value may hold an equals sign": (["--parameter", "a=x=y"], {}, {"a": "x=y"}),
    "a repeated key makes a list": (["--parameter", "items=x;items=y"], {}, {"items": ["x", "y"]}),
    "a file gives its text exactly": (["--parameter-file", "a=value.txt"], {}, {"a": "x;y\n"}),
    "the last environment wins": (["-e", "first.yaml", "-e", "last.yaml"], {}, {"a": "first", "b": "last"}),
    "a variable is not split at spaces": ([], {"STOKER_PARAMETER": "a=x y;b=z"}, {"a": "x y", "b": "z"}),
    "an option wins over its variable": (["--parameter", "a=1"], {"STOKER_PARAMETER": "a=2;b=2"}, {"a": "1", "b": "-"}),
}


@pytest.mark.parametrize(("words", "env", "outputs"), PARAMETERS.values(), ids=PARAMETERS)
def test_parameters(echo, words, env, outputs):
    got = echo.json("apply", "s", "-t", "t.yaml", "--yes", *words, env=env)["outputs"]
    assert {key: got[key] for key in outputs} == outputs


def test_without_a_template_what_is_given_overlays_the_stored_input(echo):
    echo("apply", "s", "-t", "t.yaml", "--parameter", "a=1;b=2", "--yes")
    assert echo.json("apply", "s", "--parameter", "b=3", "--yes")["outputs"] == {"a": "1", "b": "3", "items": []}


def test_a_parameter_file_is_found_beside_the_template_and_files_under_bare_names(stoker):
    for folder in ("hot", "extra"):
        (stoker.folder / folder).mkdir()
        (stoker.folder / folder / f"{folder}.txt").write_text(folder)
    outputs = {"a": {"value": {"get_param": "a"}}, "b": {"value": {"get_file": "extra.txt"}}}
    stoker.template("hot/t.yaml", parameters={"a": {"type": "string"}}, outputs=outputs)
    words = ["-t", "hot/t.yaml", "--parameter-file", "a=hot.txt", "--files", "extra"]
    assert stoker.json("apply", "s", "--yes", *words)["outputs"] == {"a": "hot", "b": "extra"}


BAD_USAGE = {
    "no command": ([], "Missing command"),
    "a mistyped command": (["aply"], "aply"),
    "a mistyped option": (["apply", "s", "--rolback"], "--rollback"),
    "no template to validate": (["validate"], "--template"),
    "a parameter without a key": (["plan", "s", "--parameter", "hunter2"], "KEY=VALUE"),
    "a semicolon in a lone parameter": (["plan", "s", "--parameter", "a=x;hunter2"], "--parameter-file"),
    "an empty state": (["list", "--state", ""], "empty"),
    "an empty template": (["apply", "s", "-t", ""], "empty"),
    "a timeout that is no time": (["apply", "s", "--timeout", "nan"], "minutes"),
}


@pytest.mark.parametrize(("words", "cause"), BAD_USAGE.values(), ids=BAD_USAGE)
def test_bad_usage_is_explained_in_text_and_in_one_document(stoker, words, cause):
    result = stoker(*words, "--json", status=2)
    [error] = json.loads(result.stdout)["errors"]
    assert cause in error["message"]
    assert cause in result.stderr
    assert "hunter2" not in result.stdout + result.stderr


def test_an_option_before_the_command_wins_over_its_variable(simple):
    simple("--state", "other.db", "apply", "s", "-t", "t.yaml", "--yes")
    assert simple.json("list")["stacks"] == []
    assert json.loads(simple("--json", "list", "--state", "other.db").stdout)["stacks"][0]["name"] == "s"


def test_a_variable_that_stands_in_for_an_option_is_named(simple):
    result = simple("apply", "s", env={"STOKER_TEMPLATE": "t.yaml", "STOKER_YES": "1"})
    assert "STOKER_TEMPLATE" in result.stderr
    assert "STOKER_YES" in result.stderr


def test_the_sandbox_is_never_a_silent_fallback(simple):
    assert "sandbox" in simple("plan", "s", "-t", "t.yaml", env={"STOKER_CLOUD": ""}, status=2).stderr


def test_help_imports_no_heavy_library(stoker):
    result = stoker("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"psycopg", "sqlite3", "yaml", "openstack", "keystoneauth1", "rich", "asyncio"}
