"""The real transport, against a small Keystone and Neutron on loopback."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stoker import Source, Stoker
from stoker.cloud import NETWORKS, Cloud, CloudError, LoginFailed, OpenStackTransport, Unanswered
from stoker.model.clock import SystemClock
from stoker.model.errors import InputError
from tests.support import hot, res

pytestmark = pytest.mark.filterwarnings("ignore:::openstack.config.cloud_region")

HANG = "hang"


class Handler(BaseHTTPRequestHandler):
    """Answers with the statuses that its server has lined up, and after those with success."""

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server, login = self.server, self.path == "/v3/auth/tokens"
        server.seen.append("login" if login else f"{self.command} {self.path}")
        lined_up = server.logins if login else server.answers
        status = lined_up.pop(0) if lined_up else 200
        if status == HANG:
            server.hanging.set()
            server.closing.wait()
            return
        endpoint = {"interface": "public", "region": "Here", "region_id": "Here", "url": server.url}
        token = {
            "expires_at": "2999-01-01T00:00:00Z",
            "project": {"id": "p1"},
            "methods": ["password"],
            "catalog": [{"type": "network", "endpoints": [endpoint]}],
        }
        body = {"token": token} if login else {"network": {"id": "n1"}, "extensions": []}
        self.send_response(status)
        self.send_header("X-Subject-Token", "t")
        self.send_header("OpenStack-API-Version", server.version)
        self.end_headers()
        self.wfile.write(json.dumps(body if status == 200 else {"error": {"message": "Not today."}}).encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.seen, server.logins, server.answers, server.version = [], [], [], ""
    server.hanging, server.closing = threading.Event(), threading.Event()
    auth = {"auth_url": f"{server.url}/v3", "user_id": "u", "password": "hush", "project_id": "p1"}
    patient = {"auth_type": "v3password", "auth": auth, "connect_retries": 3, "status_code_retries": 3}
    server.config = tmp_path / "clouds.yaml"
    server.config.write_text(json.dumps({"clouds": {"patient": patient, "hasty": {**patient, "api_timeout": 0.5}}}))
    for name in [name for name in os.environ if name.startswith("OS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(server.config))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


def run(work, name="patient"):
    transport = OpenStackTransport(name)
    try:
        return asyncio.run(work(Cloud(transport, SystemClock())))
    finally:
        transport.close()


def create(cloud):
    return cloud.create(NETWORKS, {})


def test_the_os_variables_serve_when_no_cloud_is_named(server, monkeypatch):
    for name, value in {
        "AUTH_TYPE": "v3password",
        "AUTH_URL": f"{server.url}/v3",
        "USER_ID": "u",
        "PASSWORD": "x",
    }.items():
        monkeypatch.setenv(f"OS_{name}", value)
    assert run(Cloud.account, None) == ("p1", "Here")


@pytest.mark.parametrize(("answer", "cloud"), [(503, "patient"), (HANG, "hasty")])
def test_a_write_is_not_replayed_whatever_clouds_yaml_says(server, answer, cloud):
    server.answers.append(answer)
    with pytest.raises(Unanswered):
        run(create, cloud)
    assert server.seen == ["login", "POST /v2.0/networks"]


def test_an_expired_token_is_renewed(server):
    server.answers.append(401)
    assert run(create) == "n1"
    assert server.seen == ["login", "POST /v2.0/networks"] * 2


def test_a_404_from_keystone_is_not_the_loss_of_an_object(server):
    server.answers.append(401)
    server.logins += [200, 404]
    with pytest.raises(LoginFailed):
        run(lambda cloud: cloud.read(NETWORKS, "n1"))


def test_a_refused_login_is_bad_input(server):
    server.logins.append(401)
    with pytest.raises(InputError, match="cannot log in to cloud 'patient': Not today"):
        run(create)


@pytest.mark.parametrize("text", ["clouds: {}", "clouds: [1]", "a: {password: hush: ["])
def test_a_bad_configuration_is_bad_input_and_is_not_quoted(server, text):
    server.config.write_text(text)
    with pytest.raises(InputError, match="cannot log in") as caught:
        run(create)
    assert "hush" not in str(caught.value)


def test_a_service_that_the_cloud_lacks_is_named(server):
    with pytest.raises(CloudError, match="block-storage"):
        run(lambda cloud: cloud.get("block-storage", "/volumes"))


def test_a_hung_call_does_not_outlast_ctrl_c(server):
    code = """
import asyncio, contextlib, signal
from stoker.cloud import Cloud, OpenStackTransport
from stoker.model.clock import SystemClock
signal.signal(signal.SIGINT, signal.default_int_handler)
with contextlib.suppress(KeyboardInterrupt):
    asyncio.run(Cloud(OpenStackTransport("patient"), SystemClock()).get("network", "/networks"))
"""
    server.answers.append(HANG)
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as process:
        assert server.hanging.wait(60)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def configured(server, **settings):
    clouds = json.loads(server.config.read_text())["clouds"]
    server.config.write_text(json.dumps({"clouds": {"patient": clouds["patient"] | settings}}))


def test_a_service_that_is_switched_off_is_not_there(server):
    configured(server, has_network=False)

    assert run(lambda cloud: cloud.endpoint("network")) is None
    with pytest.raises(CloudError, match="no network service"):
        run(create)


def test_an_address_may_leave_the_project_or_glances_version_to_be_filled_in(server):
    configured(
        server,
        object_store_endpoint_override=f"{server.url}/v1/AUTH_%(project_id)s",
        image_endpoint_override=server.url,
    )

    assert run(lambda cloud: cloud.endpoint("object-store")) == f"{server.url}/v1/AUTH_p1"
    run(lambda cloud: cloud.get("image", "/images"))
    assert server.seen[-1] == "GET /v2/images"


@pytest.mark.parametrize(("said", "is_supported"), [("compute 2.96", True), ("compute 2.42", False), ("", False)])
def test_a_service_that_gives_no_versions_document_is_asked_for_its_latest(server, said, is_supported):
    configured(server, compute_endpoint_override=f"{server.url}/v2.1")
    server.version = said

    assert run(lambda cloud: cloud.supports("compute", "2.52")) is is_supported


def test_no_thread_outlives_the_transport(server):
    before = set(threading.enumerate())

    run(create)

    assert [it for it in set(threading.enumerate()) - before if it.name == "stoker-cloud"] == []


def test_a_plan_refuses_a_server_on_a_nova_that_would_drop_its_token(server, tmp_path):
    configured(server, compute_endpoint_override=f"{server.url}/v2")
    (tmp_path / "t.yaml").write_text(json.dumps(hot({"host": res("OS::Nova::Server", flavor="1", image="a")})))

    with Stoker("patient", tmp_path / "state.db") as stoker, pytest.raises(InputError, match=r"microversion 2\.52"):
        stoker.plan("s", Source(tmp_path / "t.yaml"))
