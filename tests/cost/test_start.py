"""A command loads, and parses, only what it needs."""

import cProfile
import json
import os
import pstats
import subprocess
import sys
import uuid

from tests.support import dummy, group, hot, res

HEAVY = {"openstack", "keystoneauth1", "requests", "psycopg", "starlette", "yaql", "rich"}


def test_no_command_on_a_stack_that_needs_no_cloud_imports_a_cloud_library(tmp_path):
    (tmp_path / "top.yaml").write_text(json.dumps(hot({"all": group(2, res("OS::Heat::RandomString")), "a": dummy()})))
    variables = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1", "OS_CLOUD": "never-reached", "STOKER_STATE": "state.db"}
    commands = (
        "validate -t top.yaml",
        "apply s -t top.yaml -y",
        "plan s",
        "check s",
        "heal s a -y",
        "show s",
        "destroy s -y",
    )

    for command in commands:
        run = [sys.executable, "-m", "stoker", *command.split()]
        said = subprocess.run(run, cwd=tmp_path, env=variables, capture_output=True, text=True, check=True).stderr
        imported = {line.rpartition("|")[2].strip() for line in said.splitlines()}
        assert "sqlite3" in imported
        assert not imported & HEAVY, command


def test_a_template_is_parsed_once_however_many_members_use_it(stack):
    unit = hot({"a": dummy()}, description=str(uuid.uuid4()))

    with cProfile.Profile() as profile:
        stack.apply(hot({"units": group(100, res("unit.yaml"))}), {"unit.yaml": unit})

    assert pstats.Stats(profile).get_stats_profile().func_profiles["parse_template"].ncalls == "2"
