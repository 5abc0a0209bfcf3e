"""`serve` and `worker` as system services: their file of options, TLS, readiness, SIGHUP and a worker's metrics."""

import json
import re
import signal
import socket
import uuid
from contextlib import closing
from functools import partial

import pytest
import requests

from tests.api.driver import eventually
from tests.certificates import write_certificate
from tests.cli.test_serve import serve, stop  # noqa: F401
from tests.console.conftest import Console, keystone  # noqa: F401
from tests.keystone import USERS
from tests.support import dummy, hot

# ruff: noqa: F811


class Systemd(socket.socket):
    def __init__(self, name):
        super().__init__(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.bind(re.sub("^@", "\0", name))
        self.settimeout(60)
        self.env = {"NOTIFY_SOCKET": name}


def test_an_option_wins_over_a_variable_and_that_over_the_file(stoker, serve):
    (folder := stoker.folder / "etc").mkdir()
    lines = [
        "\ufeffcloud: unused.invalid",
        "state: stacks.db  # Beside this file.",
        "key-file: 'my key'",
        "listen: unused.invalid:1",
        "public_url: http://unused.invalid",
        "allow_abandon: yes",
        "hidden_tag: [010, other]",
        "max_name_length: 5",
        "max_resources: 1",
        "metrics_listen: 127.0.0.1:1",
    ]
    (folder / "stoker.yaml").write_text("\r\n".join(lines))
    variables = {"STOKER_STATE": "", "STOKER_MAX_RESOURCES": "2"}
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    variables |= {"STOKER_PUBLIC_URL": f"http://{address}", "STOKER_LISTEN": "other.invalid:1"}
    stacks = f"{serve('--config', 'etc/stoker.yaml', '--listen', address, env=variables).url}/v1/p/stacks"

    made = requests.post(stacks, json={"stack_name": "s", "template": hot({"a": dummy(), "b": dummy()}), "tags": "010"})

    eventually(lambda: requests.get(f"{made.headers['Location']}/export").ok)
    assert requests.get(stacks).json() == {"stacks": []}
    assert (
        "max_name_length"
        in requests.post(stacks, json={"stack_name": "t", "template": hot({"too_long": dummy()})}).text
    )
    assert {"stacks.db", "my key"} <= {file.name for file in folder.iterdir()}


def test_every_fault_of_the_file_is_told_with_its_line_and_without_its_value(stoker):
    faults = {
        "lisen: 127.0.0.1:1": "Did you mean 'listen'?",
        "workers: postgresql://u:hush@db/s": "not a valid integer",
        "allow_abandon: hush": "not a valid boolean",
        "state: ['postgresql://u:hush@db/s']": "not a list",
        "state=postgresql://u:hush@db/s: x": "'key: value'",
        "region:": "has no value",
        "max_file_bytes: 5M": "whole number",
        "max-file-bytes: 5": "given twice",
        "fetch_host: [a.example, 'https://hush']": "HOST or HOST:PORT",
        "metrics_listen: 9104": "HOST:PORT",
        "cloud: mine\u200b": "invisible character",
        "config: other.yaml": "unknown key",
    }
    (stoker.folder / "c.yaml").write_text("\n".join(faults))

    done = stoker("serve", "--config", "c.yaml", "--json", status=2, env={"STOKER_DEBUG": "1"})

    for line, (error, said) in enumerate(zip(json.loads(done.stdout)["errors"], faults.values(), strict=True), start=1):
        assert (error["file"], error["line"]) == ("c.yaml", line)
        assert said in error["message"] + error["hint"]
    assert "hush" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    "text", ["", "[DEFAULT]\nstate = postgresql://u:hush@db/s\n", "state = postgresql://u:hush@db/s\ncloud = c\n"]
)
def test_an_empty_file_or_one_like_heats_is_refused_with_the_right_form(stoker, text):
    (stoker.folder / "stoker.conf").write_text(text)

    said = stoker("worker", "--config", "stoker.conf", status=2).stderr

    assert re.search(r"stoker.conf(:\d)?: .*\n.*Write YAML", said)
    assert "hush" not in said


def test_a_mistyped_url_is_not_taken_for_a_file(stoker):
    (stoker.folder / "c.yaml").write_text("state: postgresql//u:hush@db/s")

    said = stoker("worker", "--config", "c.yaml", status=2, env={"STOKER_STATE": ""}).stderr

    assert "the state's URL is not valid" in said
    assert "hush" not in said


def test_with_tls_every_process_gives_https_links_and_a_secure_cookie(stoker, serve, keystone):
    certificate, key = write_certificate(stoker.folder)
    login = {"STOKER_CLOUD": "server", "OS_CLIENT_CONFIG_FILE": str(keystone.clouds_yaml)}
    with closing(Systemd(f"@{uuid.uuid4()}")) as systemd:
        process = serve("--tls-cert", certificate, "--tls-key", key, "--workers", "2", env=login | systemd.env)
        assert systemd.recv(99) == b"READY=1"
        assert process.url.startswith("https://127.0.0.1:")

        with Console(process.url) as console:
            console.verify = str(certificate)
            stacks, token = f"{process.url}/v1/{USERS['member'].project}/stacks", keystone.token("member")
            made = console.post(stacks, json={"stack_name": "s", "template": hot({})}, headers={"X-Auth-Token": token})
            assert made.headers["Location"].startswith(stacks)
            assert {cookie.secure for cookie in console.sign_in("member").cookies} == {True}

            log = stop(stoker, process, signal.SIGHUP)  # The console's idle connection must not hold it up.
        assert systemd.recv(99) == b"STOPPING=1"
    assert "ERROR" not in log


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--tls-key tls.key", "without --tls-cert"),
        ("--tls-cert tls.crt", "tls.crt: the file has no private key"),
        ("--tls-cert tls.key --tls-key tls.crt", "tls.key: the file has no valid certificate"),
        ("--tls-cert tls.crt --tls-key none", "none: cannot read the TLS key"),
        ("--tls-cert tls.crt --tls-key old.key", "old.key: the TLS key is not that of"),
        ("--tls-cert old.crt --tls-key sealed.key", "old.crt expired on .*sealed.key: the TLS key has a passphrase"),
        ("--tls-cert tls.crt --tls-key tls.key --public-url http://a.example", "its --public-url is http"),
    ],
)
def test_a_fault_in_tls_is_told_before_the_state_is_opened(stoker, words, cause):
    write_certificate(stoker.folder)
    write_certificate(stoker.folder, "old", days_left=-1)
    write_certificate(stoker.folder, "sealed", passphrase=b"p")

    assert re.search(cause, stoker("serve", "--listen", "127.0.0.1:0", *words.split(), status=2).stderr, re.DOTALL)
    assert not list(stoker.folder.glob("state*"))


def test_under_nohup_a_hangup_stops_nothing(stoker):
    ignoring = partial(signal.signal, signal.SIGHUP, signal.SIG_IGN)
    with closing(Systemd(f"@{uuid.uuid4()}")) as systemd:
        process = stoker.start("serve", "--listen", "127.0.0.1:0", env=systemd.env, preexec_fn=ignoring)
        try:
            assert systemd.recv(99) == b"READY=1"
            with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
                assert int(re.search(r"SigIgn:\s+(\w+)", status.read())[1], 16) & 1 << signal.SIGHUP - 1
        finally:
            process.terminate()
            stoker.finish(process, 0)
        assert systemd.recv(99) == b"STOPPING=1"


def test_a_worker_reads_the_servers_file_counts_its_operations_and_stops_on_hangup(stoker, serve, postgres_url):
    settings = {"state": postgres_url, "key_file": "key", "sandbox": "cloud.db", "metrics_listen": "127.0.0.1:0"}
    (stoker.folder / "c.yaml").write_text(json.dumps(settings | {"workers": 1}))
    stoker.env |= {"STOKER_STATE": "", "STOKER_KEY_FILE": "", "STOKER_SANDBOX": "", "STOKER_CONFIG": "c.yaml"}
    server = serve()
    wait = {"type": "OS::Heat::TestResource", "properties": {"wait_secs": 600}}
    body = {"stack_name": "s", "template": hot({"a": wait})}
    assert requests.post(f"{server.url}/v1/p/stacks", json=body).ok
    stop(stoker, server, signal.SIGHUP)

    with closing(Systemd(str(stoker.folder / "notify"))) as systemd:
        worker = stoker.start("worker", "--json", env=systemd.env)
        try:
            assert systemd.recv(99) == b"READY=1"
            metrics = json.loads(worker.stdout.readline())["metrics_url"]
            assert requests.get(metrics.replace("metrics", "healthz")).json() == {"status": "ok"}
            assert requests.get(metrics.replace("metrics", "v1/p/stacks")).status_code == 404
            eventually(lambda: "stoker_operations_running 1.0" in requests.get(metrics).text)
            stoker("cancel", "s", "--state", postgres_url, env={"STOKER_KEY_FILE": "key", "STOKER_SANDBOX": "cloud.db"})
            counted = 'stoker_operations_total{outcome="failed",verb="create"} 1.0'
            eventually(lambda: counted in requests.get(metrics).text)
            worker.send_signal(signal.SIGHUP)
            assert systemd.recv(99) == b"STOPPING=1"
        finally:
            worker.send_signal(signal.SIGHUP)  # A terminal that closes sends two.
            stoker.finish(worker, 0)
