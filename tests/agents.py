"""What runs inside a guest: the real os-collect-config, and the clients that heat-config-notify uses."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import requests
from heatclient import client
from keystoneclient.v3 import client as keystone
from zaqarclient.queues.v2 import client as zaqar

from tests.support import attr, hot, outputs, ref, res

TRANSPORTS = {"cfn": "POLL_SERVER_CFN", "heat": "POLL_SERVER_HEAT", "zaqar": "ZAQAR_MESSAGE"}
SCRIPT = 'echo "<a> & ]]> \u00e9\x01"'
"""XML has trouble with all of this."""

_NO_PROXY = {"no_proxy": "*"}


def deploying(collector, **deployment):
    resources = {
        "host": res("OS::Heat::DeployedServer", software_config_transport=TRANSPORTS[collector]),
        "script": res("OS::Heat::SoftwareConfig", group="script", config=SCRIPT),
        "job": res("OS::Heat::SoftwareDeployment", server=ref("host"), config=ref("script"), **deployment),
    }
    return hot(resources, outputs=outputs(agent=attr("host", "os_collect_config"), said=attr("job", "deploy_stdout")))


def collect(folder, collector, settings):
    """The deployments that one poll finds. Only this collector is on: others would ask a metadata address."""
    own = "".join(f"{key} = {value}\n" for key, value in settings[collector].items())
    (folder / "agent.conf").write_text(f"[DEFAULT]\ncollectors = {collector}\n[{collector}]\n{own}")
    caches = "--cachedir", folder / "cache", "--backup-cachedir", folder / "backup"
    program = Path(sys.executable).with_name("os-collect-config")
    command = [program, "--config-file", folder / "agent.conf", *caches, "--print", "--one-time"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | _NO_PROXY)
    assert f'"{collector}"' in done.stdout, done.stdout + done.stderr
    return json.loads(done.stdout)[collector]["deployments"]


def log_in(auth_url, user_id, password, project_id, **_):
    """A Heat client, found through the catalog."""
    login = keystone.Client(auth_url=auth_url, user_id=user_id, password=password, project_id=project_id)
    endpoint = login.service_catalog.url_for(service_type="orchestration", endpoint_type="publicURL")
    return client.Client("1", endpoint, token=login.auth_token)


def queue(auth_url, user_id, password, project_id, queue_id, region_name=None, **_):
    """A queue of Zaqar's client, found through the catalog."""
    login = keystone.Client(auth_url=auth_url, user_id=user_id, password=password, project_id=project_id)
    url = login.service_catalog.url_for(service_type="messaging", endpoint_type="publicURL", region_name=region_name)
    options = {"os_auth_token": login.auth_token, "os_project_id": project_id}
    return zaqar.Client(url, conf={"auth_opts": {"backend": "keystone", "options": options}}).queue(queue_id)


def notify(job, answer):
    """Answers a deployment by whichever transport its inputs name."""
    given = {entry["name"].removeprefix("deploy_"): entry["value"] for entry in job["inputs"]}
    if "signal_id" in given:
        requests.request(
            given["signal_verb"], given["signal_id"], data=json.dumps(answer), timeout=60
        ).raise_for_status()
    elif "queue_id" in given:
        queue(**given).post({"body": answer, "ttl": 600})
    else:
        log_in(**given).resources.signal(given["stack_id"], given["resource_name"], answer)


def run_curl(curl_cli, data):
    """The status line."""
    command = f"{curl_cli} --data-binary '{json.dumps({'data': data})}'"
    done = subprocess.run(["sh", "-c", command], capture_output=True, text=True, timeout=60, env=os.environ | _NO_PROXY)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[0]


def by_temp_url(sandbox, method, url, body=None):
    """The sandbox's reply to somebody who has nothing but the URL."""
    parts = urlsplit(url)
    _, _, account, path = parts.path.split("/", 3)
    text = body if isinstance(body, str | None) else json.dumps(body)
    project = account.removeprefix("AUTH_")
    return sandbox.request("object-store", method, f"/{path}?{parts.query}", body=text, project=project)


@contextmanager
def swift_over_http(sandbox):
    """Gives what turns a temp URL of the sandbox into one that a real agent can call."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            reply = by_temp_url(sandbox, self.command, self.path, sent)
            self.send_response(reply.status)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body.encode() if isinstance(reply.body, str) else b"")

        do_HEAD = do_PUT = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield lambda url: url.replace(urlsplit(url).netloc, f"127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()
