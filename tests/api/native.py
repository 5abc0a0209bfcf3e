"""Calls Stoker's own API over HTTP, and has a fitting value for each key that one of its routes requires."""

import json

from msgspec.structs import fields

from stoker.service.command.remote.routes import PREFIX
from tests.api.conftest import Http
from tests.api.driver import eventually
from tests.support import dummy, group, hot, outputs, param, port

TEMPLATE = hot(
    {"nic": port(name=param("word")), "pool": group(2, dummy()), "thing": dummy()},
    parameters={"word": {"type": "string", "default": "one"}},
    outputs=outputs(answer=42),
)


def given(template=TEMPLATE, **parameters):
    return {"template": "t.yaml", "files": {"t.yaml": json.dumps(template)}, "parameters": parameters}


class Api(Http):
    def __init__(self, url, token):
        super().__init__(url + PREFIX, token)

    def ask(self, method, path, /, **values):
        reply = self.send_values(method, path, values)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def send_values(self, method, path, values):
        return self.request(method, path, **{"params" if method in ("GET", "DELETE") else "json": values})

    def apply(self, name, input_):
        """Returns the accepted operation, once it has completed."""
        ticket = self.ask("POST", f"/stacks/{name}/plans/apply", given=input_)["ticket"]
        return self.wait(self.ask("POST", "/operations", ticket=ticket))

    def wait(self, accepted):
        path = "/stacks/{stack}/operations/{operation}".format(**accepted)
        assert eventually(lambda: self.ask("GET", path)["ending"])["failures"] == []
        return accepted

    def samples(self, name):
        """By the name of a key or of a part of a path: a value that fits this stack, which was made from TEMPLATE."""
        shown, changed = self.ask("GET", f"/stacks/{name}"), given(word="two")
        ticket = self.ask("POST", f"/stacks/{name}/plans/apply", given=changed)["ticket"]
        nic = next(it["id"] for it in shown["resources"] if it["path"] == "nic")
        return {
            "stack": name,
            "operation": self.ask("GET", f"/stacks/{name}/history")[-1]["id"],
            "given": changed,
            "ticket": ticket,
            "document": self.ask("POST", "/saved-plans", ticket=ticket),
            "path": "pool",
            "size": 3,
            "old": "thing",
            "new": "renamed",
            "physical_id": nic,
            "ids": [nic],
            "heat_stack": "in-heat",
            "options": {},
            "settings": {"interval": 86_400},
        }


def request_for(contract, samples):
    """Its method, its path and its values. A KeyError means that a new route needs a sample."""
    names = [it.name for it in fields(contract.takes) if it.required or it.name in ("given", "ids")]
    values = {"old": 1} if contract.route.path.endswith("/diff") else {name: samples[name] for name in names}
    if contract.route.path == "/watch/stacks":
        values["name"] = samples["stack"]
    contract.arguments(values)  # So that no refusal is for their sake.
    return contract.route.method, contract.route.path.format(**samples), values
