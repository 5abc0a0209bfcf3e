"""A command that is given --public-url hears from guests while it runs."""

import json
import shlex
import signal
import socket
from base64 import b64decode
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import requests

from stoker.sandbox import Sandbox
from tests import agents
from tests.api.driver import eventually
from tests.boot import parts
from tests.support import attr, outputs, ref, res, server

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

APPLY = ("apply", "s", "-t", "t.yaml", "--yes")


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


@pytest.fixture
def applying(stoker, address):
    """Starts a command, and returns once it waits for a guest."""
    started = []

    def start(*words, command=APPLY):
        started.append(stoker.start(*command, *(words or ("--public-url", f"http://{address}"))))
        process = started[-1]
        process.waiting = next((line for line in iter(process.stdout.readline, "") if "waiting for" in line), None)
        assert process.waiting, process.stderr.read()
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def write_waiting(stoker, timeout=600):
    resources = {
        "handle": res("OS::Heat::WaitConditionHandle"),
        "host": server(user_data_format="RAW", user_data=attr("handle", "curl_cli")),
        "ready": res("OS::Heat::WaitCondition", handle=ref("handle"), timeout=timeout),
    }
    stoker.template(resources=resources, outputs=outputs(data=attr("ready", "data")))


def user_data(stoker):
    """What the one server has booted with."""
    with closing(Sandbox(stoker.folder / "sandbox-state.db")) as sandbox:
        [host] = eventually(lambda: sandbox.objects("server"))
    return b64decode(host.document["OS-EXT-SRV-ATTR:user_data"])


def test_curl_cli_completes_an_apply_which_serves_guests_alone_and_logs_no_request(stoker, applying, address):
    write_waiting(stoker)
    process = applying()

    for path in ("/", "/v1/sandbox/stacks", "/metrics"):
        assert requests.get(f"http://{address}{path}", timeout=60).status_code == 404
    assert "200" in agents.run_curl(user_data(stoker).decode(), "up")

    result = stoker.finish(process, 0)
    assert "waiting for 1 of 1 signal from host, until 20" in process.waiting
    assert ("/v1/" in result.stdout, result.stderr) == (False, "")
    assert json.loads(stoker.json("output", "s", "data")) == {"1": "up"}


@pytest.mark.parametrize(("collector", "transport"), [("cfn", "CFN_SIGNAL"), ("heat", "HEAT_SIGNAL")])
def test_os_collect_config_fetches_a_deployment_from_an_apply(stoker, applying, collector, transport):
    template = agents.deploying(collector, signal_transport=transport)
    polling = template["resources"]["host"]["properties"]
    template["resources"]["host"] = server(user_data_format="SOFTWARE_CONFIG", **polling)
    stoker.template(**template)
    process = applying()
    settings = json.loads(parts(user_data(stoker))["cfn-init-data"].get_payload(decode=True))["os-collect-config"]

    [job] = agents.collect(stoker.folder, collector, settings)
    agents.notify(job, {"deploy_stdout": "done"})

    stoker.finish(process, 0)
    assert stoker.json("output", "s", "said") == "done"


def job_of(stoker):
    settings = json.loads(parts(user_data(stoker))["cfn-init-data"].get_payload(decode=True))["os-collect-config"]
    own = settings["heat"]
    [job] = agents.log_in(**own).resources.metadata(own["stack_id"], own["resource_name"])["deployments"]
    return job


def test_a_heal_and_a_destroy_hear_from_guests_and_an_edit_of_metadata_needs_no_address(stoker, applying):
    host = server(user_data_format="SOFTWARE_CONFIG", software_config_transport="POLL_SERVER_HEAT")
    job = res("OS::Heat::SoftwareDeployment", server=ref("host"), actions=["CREATE", "UPDATE", "DELETE"])

    def answered(*command):
        process = applying(command=command)
        agents.notify(job_of(stoker), {})
        stoker.finish(process, 0)

    stoker.template(resources={"host": host, "job": job})
    answered(*APPLY)
    stoker.template(resources={"host": host, "job": {**job, "metadata": {"owner": "ann"}}})
    stoker(*APPLY)
    stoker("sandbox", "delete", "--stack", "s", "host")
    answered("heal", "s", "--yes")
    assert "--public-url" in stoker("destroy", "s", "--yes", status=2).stderr
    answered("destroy", "s", "--yes")


def test_an_edit_of_a_time_out_needs_no_address(stoker, applying):
    write_waiting(stoker)
    process = applying()
    agents.run_curl(user_data(stoker).decode(), "up")
    stoker.finish(process, 0)

    write_waiting(stoker, timeout=700)

    assert "--public-url" not in stoker(*APPLY).stderr


def test_a_wait_that_was_stopped_has_its_whole_time_again(stoker, applying):
    write_waiting(stoker)
    first = applying()
    first.send_signal(signal.SIGINT)
    stoker.finish(first, 1)
    until = first.waiting.partition("until ")[2].strip()
    eventually(lambda: f"{datetime.now(UTC) + timedelta(seconds=600):%F %T} UTC" > until)

    assert until not in applying().waiting


def test_without_an_address_a_wait_is_refused_and_a_plan_mentions_it(stoker):
    write_waiting(stoker)

    assert "--public-url" in stoker("plan", "s", "-t", "t.yaml").stderr
    assert "[y/N]" not in (screen := stoker.on_terminal(*APPLY[:-1], status=2))
    assert "--public-url" in screen
    assert stoker.json("list")["stacks"] == []


def test_an_address_that_cannot_be_listened_on_touches_nothing(simple):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        refusals = {
            "cannot listen": ("--public-url", f"http://{address}"),
            "plain HTTP": ("--public-url", f"https://{address}"),
            "without --public-url": ("--listen", address),
        }
        for said, words in refusals.items():
            assert said in simple(*APPLY, *words, status=2).stderr
    assert simple.json("list")["stacks"] == []


def test_the_command_that_goes_on_listens_as_this_one_did(stoker, applying, address):
    write_waiting(stoker)
    words = "--public-url", "https://proxy.example/stoker", "--listen", address
    process = applying(*words)

    process.send_signal(signal.SIGINT)

    assert shlex.join(words) in stoker.finish(process, 1).stderr


def test_a_terminal_keeps_the_wait_in_its_status(stoker, address):
    write_waiting(stoker, timeout=2)

    screen = stoker.on_terminal(*APPLY, "--public-url", f"http://{address}", status=1)

    assert f"{'':12}waiting for 1 of 1 signal from host," in screen
    assert f"{'':12}until 20" in screen


def test_without_the_option_no_http_server_is_imported(simple):
    imports = simple(*APPLY, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "stoker.cli.guests" in imports
    assert not any(name in imports for name in ("uvicorn", "starlette", "prometheus"))
