"""The sample `deploy/nginx.conf`, in real nginx. Only its ports and paths are changed."""

import json
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import requests

from tests import agents
from tests.api.driver import eventually
from tests.api.test_guests import poll, waiting
from tests.certificates import write_certificate
from tests.console.conftest import Console, guarded, keystone  # noqa: F401
from tests.keystone import USERS
from tests.support import dummy, hot

SAMPLE = Path(__file__).parents[2] / "deploy/nginx.conf"
NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
PROJECT = USERS["member"].project

pytestmark = pytest.mark.skipif(not NGINX, reason="nginx is not installed")


def configuration(folder, port, upstream):
    certificate, key = write_certificate(folder)
    site = SAMPLE.read_text()
    changes = {
        "listen 443": f"listen 127.0.0.1:{port}",
        "127.0.0.1:8004": upstream,
        "/etc/stoker/tls/fullchain.pem": str(certificate),
        "/etc/stoker/tls/privkey.pem": str(key),
        "/var/log/nginx": str(folder),
    }
    for old, new in changes.items():
        assert old in site
        site = site.replace(old, new)
    temporary = "".join(f"{it}_temp_path {folder};" for it in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    return (
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; {temporary}\n{site}}}"
    )


@pytest.fixture
def url(guarded, tmp_path, monkeypatch):  # noqa: F811
    """Of nginx, in front of a server that checks tokens."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    guarded.restart(public_url=f"https://127.0.0.1:{port}")
    (tmp_path / "nginx.conf").write_text(configuration(tmp_path, port, guarded.url.removeprefix("http://")))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "tls.crt"))
    with subprocess.Popen([NGINX, "-e", "stderr", "-c", tmp_path / "nginx.conf"]) as nginx:
        try:
            eventually(lambda: (tmp_path / "pid").exists() or nginx.poll() is not None)
            yield f"https://127.0.0.1:{port}"
        finally:
            nginx.terminate()


@pytest.fixture
def member(keystone):  # noqa: F811
    with requests.Session() as session:
        session.headers["X-Auth-Token"] = keystone.token("member")
        yield session


def create(member, url, name, template):
    reply = member.post(f"{url}/v1/{PROJECT}/stacks", json={"stack_name": name, "template": template})
    assert reply.status_code == 201, reply.text
    return reply.headers["Location"]


def output(member, stack, key):
    return eventually(lambda: member.get(f"{stack}/outputs/{key}").json().get("output", {}).get("output_value"))


def is_from_stoker(reply):
    return "X-OpenStack-Request-Id" in reply.headers


def test_heats_api_has_the_proxys_links_and_nothing_without_a_token_is_exposed(url, member):
    stack = create(member, url, "s", hot({"a": dummy()}))

    assert stack.startswith(f"{url}/v1/{PROJECT}/stacks/s/")
    assert member.get(f"{url}/v1/{PROJECT}/stacks/s").json()["stack"]["links"][0]["href"] == stack
    assert requests.get(url).json()["versions"][0]["links"][0]["href"] == f"{url}/v1/"
    assert requests.get(f"{url}/stoker/v1/openapi.json").status_code == 200
    for path in (
        "metrics",
        "healthz",
        "healthcheck",
        "%6Detrics",
        "/metrics",
        "v1/..%2Fmetrics",
        "console%2F../metrics",
    ):
        assert requests.get(f"{url}/{path}").status_code == 404, path


def test_the_console_has_its_page_a_secure_cookie_and_its_calls(url, member, tmp_path):
    create(member, url, "s", hot({}))

    page = requests.get(f"{url}/console")
    assert (page.url, page.headers["Content-Type"]) == (f"{url}/console/", "text/html; charset=utf-8")
    assert requests.get(f"{url}/console/server.js").ok
    with Console(url) as console:
        console.verify, console.headers["Origin"] = str(tmp_path / "tls.crt"), url
        assert [it["name"] for it in console.sign_in("member").ask("GET", "summaries")] == ["s"]
        assert {cookie.secure for cookie in console.cookies} == {True}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_guests_reach_it_and_no_log_has_a_signature(url, member, guarded, tmp_path):  # noqa: F811
    signed, logging_in = (create(member, url, it, waiting(it)) for it in ("CFN_SIGNAL", "HEAT_SIGNAL"))
    polling = create(member, url, "polling", agents.deploying("cfn", signal_transport="NO_SIGNAL"))
    alarm_url = json.loads(output(member, signed, "signal"))["alarm_url"]

    assert alarm_url.startswith(f"{url}/v1/")
    assert requests.post(alarm_url, json={"data": "up"}).ok
    guest = agents.log_in(**json.loads(output(member, logging_in, "signal")))
    guest.http_client.verify_cert = str(tmp_path / "tls.crt")
    guest.resources.signal("HEAT_SIGNAL", "handle", {"data": "up"})
    assert poll(output(member, polling, "agent")["cfn"]).ok
    assert [json.loads(output(member, it, "data")) for it in (signed, logging_in)] == [{"1": "up"}] * 2

    guarded.stop()
    assert requests.post(alarm_url).status_code == 502
    eventually(lambda: " 502 " in (tmp_path / "stoker.log").read_text())
    assert "Signature" in alarm_url
    assert "Signature" not in "".join(log.read_text() for log in tmp_path.glob("stoker*.log"))


def test_large_bodies_pass_and_it_is_stoker_that_refuses_one(url, member):
    create(member, url, "s", hot({}, description="x" * 3_000_000))

    assert is_from_stoker(member.post(f"{url}/stoker/v1/none", data=bytes(200_000_000)))
    refused = member.post(f"{url}/v1/{PROJECT}/stacks", data=bytes(70_000_000))
    assert (refused.status_code, is_from_stoker(refused)) == (413, True)
