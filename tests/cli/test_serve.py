"""`stoker serve` as a real process, with the `openstack` command as its client."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

from tests.api.driver import eventually
from tests.support import dummy, hot, ref, res


@pytest.fixture
def serve(stoker):
    """Starts a server on a free port. Its log goes to a file, which cannot fill up as a pipe does."""
    started = []

    def start(*words, env=None):
        with (stoker.folder / "log").open("w") as log:
            started.append(stoker.start("serve", "--listen", "127.0.0.1:0", *words, env=env, stderr=log))
        process = started[-1]
        first = process.stdout.readline()
        assert first, (stoker.folder / "log").read_text()
        process.url = json.loads(first)["url"] if "--json" in words else re.search(r"(http\S+)/v1", first)[1]
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def stop(stoker, process, how=signal.SIGTERM):
    """Returns the log."""
    process.send_signal(how)
    stoker.finish(process, 0)
    return (stoker.folder / "log").read_text()


def test_the_printed_lines_aim_the_openstack_command_at_the_sandbox(simple, serve):
    process = serve()
    lines = [line for line in iter(process.stdout.readline, "  openstack stack list\n") if line.startswith("  ")]
    script = "".join(lines) + "openstack stack create -t t.yaml --parameter value=hello demo\nopenstack stack list"
    another_cloud = {
        "OS_CLOUD": "other",
        "OS_AUTH_URL": "http://127.0.0.1:1/v3",
        "OS_USERNAME": "u",
        "OS_PASSWORD": "p",
    }
    env = simple.env | another_cloud | {"PATH": f"{Path(sys.executable).parent}:{simple.env['PATH']}"}

    done = subprocess.run(["sh", "-ec", script], cwd=simple.folder, env=env, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert re.search(r"\| demo +\|.* CREATE_COMPLETE", done.stdout)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_closes_the_port_but_a_request_that_has_begun_is_answered(stoker, serve, how):
    process = serve("--json")
    address = ("127.0.0.1", urlsplit(process.url).port)
    body = json.dumps({"stack_name": "late", "template": hot({"a": dummy()})}).encode()

    def refused():
        with socket.socket() as probe:
            return probe.connect_ex(address)

    with socket.create_connection(address) as connection, connection.makefile("rb") as replies:
        head = f"POST /v1/p/stacks HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\nExpect: 100-continue"
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert b" 100 " in replies.readline()
        process.send_signal(how)
        eventually(refused)
        connection.sendall(body)
        assert b" 201 " in replies.read()
    stoker.finish(process, 0)

    again = serve("--json")
    eventually(lambda: requests.get(f"{again.url}/v1/p/stacks?status=CREATE_COMPLETE").json()["stacks"])


def test_the_log_has_a_line_for_each_request_and_no_secret_or_control_character(stoker, serve):
    process = serve()
    template = hot({"a": dummy()}, parameters={"key": {"type": "string"}})
    body = {"stack_name": "logged", "template": template, "parameters": {"key": "hush-body"}}
    headers = {"X-Auth-Token": "hush-token", "X-Forwarded-For": "\x9b31m"}

    made = requests.post(f"{process.url}/v1/p/stacks?signature=hush-query", json=body, headers=headers)
    missing = requests.get(f"{process.url}/v1/p/stacks/%0A%1B[31m")
    eventually(lambda: "COMPLETE" in requests.get(made.headers["Location"]).json()["stack"]["stack_status"])
    log = stop(stoker, process)

    assert re.search(rf"INFO {made.headers['X-Openstack-Request-Id']} POST /v1/p/stacks 201 .* user=", log)
    assert re.search(rf"{missing.headers['X-Openstack-Request-Id']} GET \S+ 404 ", log)
    assert re.search("stack logged .*CREATE_COMPLETE", log)
    assert "hush" not in log
    assert all(line.isprintable() and re.match(r"\d{4}-\S+Z [A-Z]+ ", line) for line in log.split("\n")[:-1])


def test_options_come_from_variables_too(serve):
    variables = {
        "STOKER_HIDDEN_TAG": "a:b,c",
        "STOKER_ALLOW_ABANDON": "1",
        "STOKER_FETCH_HOST": "a.example:81,b.example",
    }
    stacks = f"{serve(env=variables).url}/v1/p/stacks"

    made = requests.post(stacks, json={"stack_name": "s", "template": hot({}), "tags": "a:b"})

    assert requests.get(stacks).json() == {"stacks": []}
    eventually(lambda: requests.get(f"{made.headers['Location']}/export").ok)


def test_a_port_in_use_is_a_clear_error(stoker):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"

        assert (
            f"cannot listen on {address}: Address already in use"
            in stoker("serve", "--listen", address, status=2).stderr
        )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--listen", "8004"], "HOST:PORT"),
        (["--listen", "localhost:65536"], "HOST:PORT"),
        (["--listen", "0.0.0.0:0"], "only on loopback"),
        (["--public-url", "cloud.example"], "http://"),
        (["--public-url", "https://cloud.example/v1"], "without the /v1"),
        (["--fetch-host", "https://cloud.example"], "HOST or HOST:PORT"),
        (["--hidden-tag", "a,b"], "no comma"),
        (["--audit-log", "absent/audit"], "cannot write the audit log"),
        (["--policy-file", "absent.yaml"], "cannot read the policy file"),
    ],
)
def test_a_bad_option_is_a_clear_error(stoker, words, cause):
    assert cause in stoker("serve", *words, status=2).stderr


def children_of(process):
    return [int(it) for it in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]


def begin_waiting(url, name, timeout=600):
    wait = res("OS::Heat::WaitCondition", handle=ref("handle"), timeout=timeout)
    template = hot({"handle": res("OS::Heat::WaitConditionHandle"), "wait": wait})
    reply = requests.post(f"{url}/v1/sandbox/stacks", json={"stack_name": name, "template": template}, timeout=60)
    stack = reply.json()["stack"]["links"][0]["href"]
    eventually(lambda: "IN_PROGRESS" in requests.get(f"{stack}/resources/wait", timeout=60).text)
    return stack


def ends_with(stack, status):
    return eventually(lambda: requests.get(stack, timeout=60).json()["stack"]["stack_status"] == status)


def test_stacks_that_wait_take_no_thread_or_descriptor_and_still_hear_a_signal_and_their_time_out(serve):
    process = serve("--json")
    stacks = [begin_waiting(process.url, f"s{number}") for number in range(40)]
    late = begin_waiting(process.url, "late", timeout=6)

    eventually(lambda: len([*Path(f"/proc/{process.pid}/task").iterdir()]) < 15)
    assert len([*Path(f"/proc/{process.pid}/fd").iterdir()]) < 40

    requests.post(f"{stacks[7]}/resources/handle/signal", json={}, timeout=60).raise_for_status()
    ends_with(stacks[7], "CREATE_COMPLETE")
    ends_with(late, "CREATE_FAILED")


def test_workers_share_the_stacks_and_one_that_dies_is_replaced(stoker, serve):
    process = serve("--json", "--workers", "2")
    stacks = [begin_waiting(process.url, f"s{number}") for number in range(8)]
    first, _ = children_of(process)

    os.kill(first, signal.SIGKILL)
    eventually(lambda: first not in (now := children_of(process)) and len(now) == 2)
    for stack in stacks:
        requests.post(f"{stack}/resources/handle/signal", json={}, timeout=60).raise_for_status()
    for stack in stacks:
        ends_with(stack, "CREATE_COMPLETE")

    counted = 'stoker_operations_total{outcome="complete",verb="create"} 8.0'
    eventually(lambda: counted in requests.get(f"{process.url}/metrics", timeout=60).text)
    workers = children_of(process)
    assert "is started again" in stop(stoker, process)
    assert not any(Path(f"/proc/{it}").exists() for it in workers)


def test_workers_end_when_their_server_is_killed(serve):
    process = serve("--json", "--workers", "2")
    address = ("127.0.0.1", urlsplit(process.url).port)
    begin_waiting(process.url, "s")

    process.kill()

    def is_refused():
        with socket.socket() as probe:
            return probe.connect_ex(address)

    assert eventually(is_refused)


def test_a_broker_that_hangs_holds_up_no_operation_and_processes_share_the_audit_log(stoker, serve):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"rabbit://me:hunter2@127.0.0.1:{silent.getsockname()[1]}/"
        conf, log = stoker.folder / "heat.conf", stoker.folder / "audit"
        conf.write_text(f"[oslo_messaging_notifications]\ndriver = messagingv2\ntransport_url = {url}\n")
        process = serve("--workers=2", f"--notifications={conf}", f"--audit-log={log}")
        for name in "abc":
            body = {"stack_name": name, "template": hot({"a": dummy()})}
            assert requests.post(f"{process.url}/v1/sandbox/stacks", json=body, timeout=60).ok
        eventually(lambda: log.read_text().count("CREATE_COMPLETE") == 3)
        text = stop(stoker, process)
    assert "notifications are lost" in text
    assert "hunter2" not in text
    assert sorted(json.loads(it)["event"] for it in log.read_text().splitlines()) == ["operation"] * 3 + ["request"] * 3
