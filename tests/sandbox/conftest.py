from contextlib import closing

import pytest

from stoker.sandbox import Sandbox


class Bench:
    """A sandbox whose clock the test moves, and short ways to ask it for things."""

    def __init__(self, **options):
        self.now = 1_800_000_000.0
        self.sandbox = Sandbox(now=lambda: self.now, **options)
        self.ask = self.sandbox.request
        self.seeded = {each.name: each.id for each in self.sandbox.objects()}

    def close(self):
        self.sandbox.close()

    def made(self, kind):
        return [each for each in self.sandbox.objects(kind) if not each.seeded]

    def statuses(self, kind, after=1):
        self.now += after
        return [each.status for each in self.made(kind)]

    def network(self, name="net", **options):
        return self.ask("network", "POST", "/networks", body={"network": {"name": name}}, **options)

    def port(self, **fields):
        return self.ask("network", "POST", "/ports", body={"port": {"network_id": self.seeded["private"], **fields}})

    def volume(self, **fields):
        return self.ask("block-storage", "POST", "/volumes", body={"volume": {"size": 1, "name": "disk", **fields}})

    def server(self, hints=None, **fields):
        server = {"name": "web", "flavorRef": "1", "imageRef": self.seeded["cirros"], "networks": "none", **fields}
        body = {"server": server, "os:scheduler_hints": hints or {}}
        return self.ask("compute", "POST", "/servers", body=body, version="2.85")

    def running(self, **fields):
        """The path of a server that has been built."""
        path = f"/servers/{self.server(**fields).body['server']['id']}"
        self.now += 1
        return path

    def act(self, server, action, given=None):
        return self.ask("compute", "POST", f"{server}/action", body={action: given}, version="2.85")

    def attach(self, server, volume):
        body = {"volumeAttachment": {"volumeId": volume}}
        return self.ask("compute", "POST", f"{server}/os-volume_attachments", body=body, version="2.85")


@pytest.fixture
def bench(request):
    """Parametrize it indirectly to give the sandbox options."""
    with closing(Bench(**getattr(request, "param", {}))) as opened:
        yield opened
