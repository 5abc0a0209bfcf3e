"""The schema, shell completion and the pre-commit hook."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from stoker.reference.json_schema import hot_schema
from tests.support import dummy, group, hot, param, port, res, server
from tools.check_schema import complaints

ROOT = Path(__file__).parents[2]


def test_the_schema_is_one_and_takes_the_examples(stoker):
    schema = stoker.json("schema")

    Draft7Validator.check_schema(schema)
    for file in (it for it in (ROOT / "examples").rglob("*.yaml") if not it.name.endswith(".test.yaml")):
        assert complaints(Draft7Validator(schema), file.read_text()) == [], file


@pytest.mark.parametrize(
    ("resource", "is_valid"),
    [
        (server(), True),
        (server(flavor=param("flavor"), config_drive="True", networks=[{"uuid": "old spelling"}]), True),
        ({"type": "OS::Nova::Server", "properties": param("all")}, True),
        ({"type": "OS::Cinder::Volume", "external_id": "an-id", "properties": {"anything": 1}}, True),
        (res("my/node.yaml", anything=1), True),
        (group("3", res("OS::Cinder::Volume", size="%index%")), True),
        (server(flavour="m1.tiny"), False),
        (server(flavor=None) | {"depend_on": "other"}, False),
        (server(networks="private"), False),
        (server(networks=[{"prot": "x"}]), False),
        (server(user_data_format="COOKED"), False),
        (server(flavor={"get_parm": "flavor"}), False),
        (res("OS::Cinder::Volume", size=0), False),
        (group(2, port(admin_state_up="perhaps")), False),
    ],
)
def test_the_schema_checks_properties_as_their_type_declares_them(resource, is_valid):
    assert Draft7Validator(hot_schema()).is_valid(hot({"it": resource})) is is_valid


def test_bash_completes_commands_stacks_and_paths_and_offers_nothing_that_it_would_run(stoker):
    stoker.template(resources={"nodes": group(2, dummy()), "net": dummy(), "n$(touch planted)": dummy()})
    stoker("apply", "web", "-t", "t.yaml", "--yes", "--state", "other.db")
    variables = stoker.env | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), stoker.env["PATH"]])}

    def offers(line):
        words = f"COMP_WORDS=(stoker {line} ) COMP_CWORD={len(shlex.split(line))}"
        script = f'eval "$(stoker completion bash)"; {words}; _stoker_completion stoker; echo "${{COMPREPLY[@]}}"'
        return subprocess.check_output(["bash", "-c", script], cwd=stoker.folder, env=variables, text=True).split()

    assert offers("he") == ["heal"]
    assert offers("show ''") == []
    assert offers("show --state other.db w") == ["web"]
    assert offers("--state other.db heal web n") == ["net", "nodes"]
    assert offers("--state other.db mark web no") == ["nodes", "nodes/0", "nodes/1"]
    assert not (stoker.folder / "state.db").exists()


def test_the_hook_validates_every_template_and_passes_over_other_files(stoker):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    stoker.template("good.json", parameters={"unset": {"type": "string"}}, resources={"host": server()})
    files = {
        "env.yaml": "parameters: {size: 3}\n# heat_template_version: in a comment\n",
        "typo.yaml": "\ufeffheat_template_version: rocky\r\nresources:\r\n  a: {type: OS::Nova::Sever}\r\n",
        "broken.yml": "heat_template_version: rocky\nresources: [\n",
    }
    for name, text in files.items():
        (stoker.folder / name).write_text(text)
    assert all(re.search(hook["files"], name) for name in (*files, "good.json"))
    command, no_cloud = shlex.split(hook["entry"])[1:], {"STOKER_CLOUD": ""}

    assert "valid" in stoker(*command, "good.json", "env.yaml", env=no_cloud).stdout
    errors = stoker(*command, "good.json", *files, env=no_cloud, status=2).stderr

    assert re.findall(r"error: ([\w.]+:\d)", errors) == ["typo.yaml:3", "broken.yml:3"]
    assert "no heat_template_version" in stoker("validate", "--offline", "env.yaml", status=2).stderr
