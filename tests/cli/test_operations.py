import json
import os
import shlex
import signal

import pytest

pytestmark = pytest.mark.both_ways

APPLY = ("apply", "s", "-t", "t.yaml")


@pytest.mark.parametrize("env", [{}, {"STOKER_YES": "0"}], ids=["no --yes", "a variable that says no"])
def test_without_a_terminal_an_unconfirmed_plan_touches_nothing(simple, env):
    result = simple(*APPLY, status=2, env=env)
    assert "thing" in result.stdout
    assert "--yes" in result.stderr
    assert simple.json("list")["stacks"] == []


def test_an_unconfirmed_heal_or_destroy_touches_nothing(simple):
    simple(*APPLY, "--yes")
    simple("heal", "s", "thing", status=2)
    simple("destroy", "s", status=2)
    simple("plan", "s", "--exit-code")


REFUSALS = {"no": ("n\n", {}), "end of input": ("", {}), "a variable does not answer": ("\n", {"STOKER_YES": "1"})}


@pytest.mark.parametrize(("typed", "env"), REFUSALS.values(), ids=REFUSALS)
def test_on_a_terminal_only_yes_confirms(simple, typed, env):
    assert "[y/N]" in simple.on_terminal(*APPLY, typed=typed, env=env, status=2)
    assert simple.json("list")["stacks"] == []


def test_a_terminal_shows_live_progress_and_is_not_asked_about_no_change(simple):
    screen = simple.on_terminal(*APPLY, typed="y\n")
    assert "1 of 1 steps done" in screen
    assert "[y/N]" not in simple.on_terminal(*APPLY)


def test_json_is_one_document_with_the_plan_and_progress_on_standard_error(simple):
    result = simple(*APPLY, "--yes", "--json")
    document = json.loads(result.stdout)
    assert [(change["path"], change["action"]) for change in document.pop("changes")] == [("thing", "create")]
    assert document.pop("warnings") == document.pop("moves") == document.pop("findings") == []
    assert document == simple.json("show", "s")
    assert "1 to create" in result.stderr
    assert "CREATE_COMPLETE" in result.stderr
    assert simple.json("destroy", "s", "--yes")["status"] == "DELETE_COMPLETE"


def test_a_mark_is_a_change_until_it_is_cleared(simple):
    [thing] = simple.json(*APPLY, "--yes")["resources"]
    assert simple.json("mark", "s", thing["id"])["path"] == "thing"
    assert simple.json("plan", "s", "--exit-code", status=3)["changes"][0]["action"] == "replace"
    simple("mark", "s", "thing", "--clear")
    assert "No changes" in simple("plan", "s", "--exit-code").stdout


def test_a_failure_is_the_path_and_the_message_then_how_to_go_on(simple):
    result = simple(*APPLY, "--parameter", "fail=true", "--yes", "--json", status=1)
    document = json.loads(result.stdout)
    assert "thing: Test Resource failed thing" in result.stderr.splitlines()
    assert (document["status"], document["errors"][0]["path"]) == ("CREATE_FAILED", "thing")
    assert document["next"].startswith("stoker apply s ")
    assert document["next"] in result.stderr


def test_a_rollback_is_reported_and_leaves_nothing_to_resume(simple):
    simple(*APPLY, "--yes")
    document = simple.json(*APPLY, "--parameter", "value=two;fail=true", "--rollback", "--yes", status=1)
    assert (document["rolled_back"], document["next"], document["outputs"]) == (True, None, {"value": "one"})


def test_the_timeout_is_in_minutes(simple):
    result = simple(*APPLY, "--parameter", "wait_secs=30", "--timeout", "0.005", "--yes", status=1)
    assert "--timeout 0.005" in result.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=lambda stop: stop.name)
def test_a_signal_stops_cleanly_and_names_the_command_that_goes_on(simple, stop):
    def last_words(*words, env=None):
        process = simple.start(*words, env=env)
        assert any("CREATE_IN_PROGRESS" in line and "thing" in line for line in process.stdout)
        process.send_signal(stop)
        return simple.finish(process, 1).stderr.splitlines()[-1].strip()

    command = "stoker apply s --yes --cloud sandbox --state 'my state.db'"
    first = last_words(*APPLY, "--state", "my state.db", "--yes", env={"STOKER_PARAMETER": "wait_secs=600"})
    assert first == f"STOKER_PARAMETER= {command}"
    assert last_words(*shlex.split(command)[1:], env={"STOKER_PARAMETER": ""}) == command


def test_a_stopped_rollback_offers_no_command_that_would_apply_the_old_template_unasked(stoker):
    slow_to_delete = {"type": "OS::Heat::TestResource", "properties": {"action_wait_secs": {"delete": 600}}}
    bad = {"type": "OS::Heat::TestResource", "properties": {"fail": True}, "depends_on": "slow"}
    stoker.template(resources={"slow": slow_to_delete, "bad": bad})
    process = stoker.start(*APPLY, "--yes", "--rollback")
    assert any("DELETE_IN_PROGRESS" in line and "slow" in line for line in process.stdout)

    process.send_signal(signal.SIGINT)

    said = stoker.finish(process, 1).stderr
    assert "The rollback of s did not finish" in said
    assert "--yes" not in said


def test_a_closed_pipe_does_not_stop_an_operation(simple):
    reader, writer = os.pipe()
    os.close(reader)
    assert simple(*APPLY, "--yes", stdout=writer).stderr == ""
    os.close(writer)
    assert simple.json("show", "s")["status"] == "CREATE_COMPLETE"


def test_every_error_comes_at_once_with_its_file_line_and_next_step(stoker):
    (stoker.folder / "t.yaml").write_text(
        "heat_template_version: 2021-04-16\n"
        "resources:\n"
        "  a: {type: OS::Nova::Sever}\n"
        "  b: {type: OS::Neutron::Net, properties: {nmae: x}}\n"
    )
    result = stoker("validate", "-t", str(stoker.folder / "t.yaml"), "--offline", "--json", status=2)
    assert [(error["file"], error["line"]) for error in json.loads(result.stdout)["errors"]] == [
        ("t.yaml", 3),
        ("t.yaml", 4),
    ]
    assert "error: t.yaml:3: " in result.stderr
    assert "OS::Nova::Server" in result.stderr


@pytest.mark.both_ways(False)
def test_a_state_that_cannot_be_used_is_refused_with_a_traceback_only_on_request(stoker):
    (stoker.folder / "state.db").write_text("This is no database. " * 20)
    assert "Traceback" not in stoker("list", status=2).stderr
    assert "Traceback" in stoker("list", status=2, env={"STOKER_DEBUG": "1"}).stderr
