"""What is particular to `--server`. The tests that are marked `both_ways` run through a server too."""

import re
import signal

import pytest

from tests.api.driver import Served, eventually
from tests.cli.conftest import Shell
from tests.cli.test_examples import EXAMPLES

_VARYING = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|\d{4}-\d\d-\d\d[ T][\d:]+|10\.42\.0\.\d+| --(state|server) \S+")


@pytest.fixture
def client(simple):
    """It has no state, and no cloud."""
    with Served("sandbox", simple.folder / "theirs.db", None) as simple.server:
        simple.env |= {"STOKER_SERVER": simple.server.url, "STOKER_STATE": "", "STOKER_CLOUD": ""}
        yield simple
    assert not (simple.folder / ".local").exists()


def begun(client, *words):
    process = client.start("apply", "s", "-t", "t.yaml", "--yes", *words)
    assert any("CREATE_IN_PROGRESS" in line and "thing" in line for line in process.stdout)
    return process


def test_the_output_is_that_of_a_command_on_its_own_state(client, tmp_path):
    (own := Shell(tmp_path / "own")).folder.mkdir()
    steps = [
        (0, "apply", "s", "-t", str(EXAMPLES / "cluster/cluster.yaml"), "--parameter", "size=1", "--yes"),
        (3, "plan", "s", "--parameter", "flavor=m1.small", "--exit-code"),
        (2, "apply", "s", "--parameter", "size=many", "--yes"),
    ]
    for status, *words in steps:
        results = [shell(*words, status=status) for shell in (own, client)]
        said = [sorted(re.sub(r"\[ ?\d+/", "", _VARYING.sub("", it.stdout + it.stderr)).splitlines()) for it in results]
        assert said[0] == said[1]


def test_ctrl_c_stops_the_operation_and_names_the_command_that_goes_on(client):
    process = begun(client, "--parameter", "wait_secs=600")

    process.send_signal(signal.SIGINT)

    assert client.finish(process, 1).stderr.split("\n")[-2] == f"  stoker apply s --yes --server {client.server.url}"
    shown = client.json("show", "s")
    assert (shown["status"], shown["resources"][0]["reason"]) == ("CREATE_FAILED", "interrupted")


def test_the_operation_goes_on_if_the_client_is_killed(client):
    process = begun(client, "--parameter", "wait_secs=1")

    process.kill()

    client.finish(process, -signal.SIGKILL)
    eventually(lambda: client.json("show", "s")["status"] == "CREATE_COMPLETE")


def test_options_that_do_not_go_with_a_server_are_refused_by_name(client):
    server = "--server", client.server.url

    assert "Give --server or --state" in client("list", *server, "--state", "x.db", status=2).stderr
    assert "`stoker sandbox list` is not supported" in client("sandbox", "list", *server, status=2).stderr
    assert "`stoker serve` is not supported" in client("serve", *server, status=2).stderr
    applying = "apply", "s", "-t", "t.yaml", "--yes", "--public-url", "http://127.0.0.1:1"
    assert "--public-url is not supported" in client(*applying, status=2).stderr


def test_an_apply_whose_place_is_taken_does_not_advise_to_go_on(client):
    process = begun(client, "--parameter", "wait_secs=600")

    with client.server.connect("sandbox") as heat:
        heat.orchestration.delete_stack(heat.orchestration.find_stack("s"))

    said = client.finish(process, 1).stderr
    assert said.endswith(f"taken its place. To see whose:\n  stoker history s --server {client.server.url}\n")


def test_ctrl_c_while_the_server_is_away_says_that_the_operation_may_go_on(client):
    process = begun(client, "--parameter", "wait_secs=600")
    client.server.stop()

    process.send_signal(signal.SIGINT)

    said = client.finish(process, 1).stderr
    assert "the server has the operation, but it could not be stopped" in said
    assert said.endswith(f"To see how it ends:\n  stoker history s --server {client.server.url}\n")
