"""Heat for the tests of `import`: the lab's, or on the sandbox a Stoker server with a state of its own."""

from contextlib import contextmanager

import openstack
import requests
from heatclient import client
from msgspec.structs import replace

from stoker.sandbox import DEFAULT_PROJECT, Response, Sandbox
from tests.api import driver


class WithHeat(Sandbox):
    heat = None
    """The address of what plays Heat."""
    refuses = staticmethod(lambda method, path: None)
    """It may give a status with which to answer a request, which then does not reach Heat."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self.heat_writes = []

    def endpoint(self, service, *project):
        return self.heat if service == "orchestration" else super().endpoint(service, *project)

    def request(self, service, method, path, **sent):
        if service != "orchestration":
            return super().request(service, method, path, **sent)
        if status := self.refuses(method, path):
            return Response(status, {"error": {"message": "Not now."}})
        if method != "GET":
            self.heat_writes.append((method, path))
        with requests.Session() as session:
            session.trust_env = False
            reply = session.request(
                method, self.heat + path, sent.get("params"), json=sent.get("body"), headers={"X-Auth-Token": "any"}
            )
        is_json = reply.content and "json" in reply.headers.get("Content-Type", "")
        return Response(reply.status_code, reply.json() if is_json else None)


@contextmanager
def heat_client(cloud_name, sandbox, clock, folder, *, abandon=True, state="heat.db"):
    """`abandon` and `state` are the stand-in's."""
    if cloud_name != "sandbox":
        yield client.Client("1", session=openstack.connect(cloud_name).session)
        return
    served = driver.Served(sandbox, folder / state, clock)
    served.start(replace(driver.SETTINGS, allow_abandon=abandon))
    sandbox.heat = f"{served.url}/v1/{DEFAULT_PROJECT}"
    try:
        yield client.Client("1", session=served.connect(cloud_name).session, endpoint_override=sandbox.heat)
    finally:
        served.stop()
