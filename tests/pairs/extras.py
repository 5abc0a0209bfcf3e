"""What some properties need and the lab lacks: agents, zones, SR-IOV, and a snapshot and a backup to start from."""

from collections import defaultdict
from dataclasses import replace

from stoker.sandbox import Response, Sandbox

_UNKNOWN_FIELDS = ("availability_zone_hints", "propagate_uplink_status")
_DEFAULTS = ([], True)
_SAVED = {"snapshot_id": "snapshot", "backup_id": "backup"}

VALUES = {
    "availability_zone_hints": [["east"], ["west"]],
    "propagate_uplink_status": [True, False],
    "dhcp_agent_ids": [["one"], ["one", "other"]],
    "l3_agent_ids": [["one"], ["other"]],
    "l3_agent_id": ["one", "other"],
    **{name: [f"the-{kind}"] for name, kind in _SAVED.items()},
}
"""By a property's name."""


class Equipped(Sandbox):
    """Only `objects`, and a read of a port, show what it adds to Neutron."""

    def __init__(self, **options):
        super().__init__(**options)
        self._added = defaultdict(dict)
        self._saved = {}
        self._writes_left = None

    def cut_off_after(self, writes):
        """The write after so many loses its answer, and no later request is served until `clear_faults`."""
        self._writes_left = writes

    def clear_faults(self):
        self._writes_left = None
        super().clear_faults()

    def with_saved_ids(self, text):
        """A template's text, with real ids for the snapshot and the backup. It makes those when they are first used."""
        for kind in (it for it in _SAVED.values() if f"the-{it}" in text):
            if kind not in self._saved:
                image = next(it.id for it in self.objects("image") if it.name == "cirros")
                source = self._saved[f"{kind} source"] = self._make("volume", size=1, imageRef=image)
                self._saved[kind] = self._make(kind, volume_id=source)
            text = text.replace(f"the-{kind}", self._saved[kind])
        return text

    def _make(self, kind, **fields):
        made = self.request("block-storage", "POST", f"/{kind}s", body={kind: fields | {"name": "saved"}}).body[kind]
        while self.request("block-storage", "GET", f"/{kind}s/{made['id']}").body[kind]["status"] != "available":
            pass  # Each request moves the clock on.
        return made["id"]

    def request(self, service, method, path, body=None, **sent):
        if self._writes_left is not None and self._writes_left < 0:
            return Response(503)
        reply = self._with_extras(service, method, path, body, **sent)
        if self._writes_left is not None and method != "GET":
            self._writes_left -= 1
            return Response(503) if self._writes_left < 0 else reply
        if service == "network" and method == "GET" and path.startswith("/ports") and reply.status == 200:
            for port in reply.body.get("ports") or filter(None, [reply.body.get("port")]):
                port |= self._added.get(port["id"], {})
        return reply

    def _with_extras(self, service, method, path, body, **sent):
        _, first, *rest = path.split("/")
        if first == "agents":
            hosted = next(iter(body.values())) if method == "POST" else rest[-1]
            self._set_agents(hosted, self._agents(hosted) ^ {rest[0]})
            return Response(204)
        if path.endswith("-agents"):
            return Response(200, {"agents": [{"id": agent} for agent in sorted(self._agents(rest[0]))]})
        kind, fields = next(iter(body.items())) if service == "network" and body else ("", None)
        if not (isinstance(fields, dict) and (added := {it: fields[it] for it in _UNKNOWN_FIELDS if it in fields})):
            return super().request(service, method, path, body=body, **sent)
        known = {key: value for key, value in fields.items() if key not in added}
        if (reply := super().request(service, method, path, body={kind: known}, **sent)).status < 300:
            self._added[reply.body[kind]["id"]] |= added
        return reply

    def _agents(self, physical_id):
        return set(self._added[physical_id].get("agents", ()))

    def _set_agents(self, physical_id, agents):
        self._added[physical_id]["agents"] = sorted(agents)

    def objects(self, kind=None):
        def shown(it):
            added = {key: value for key, value in self._added.get(it.id, {}).items() if value not in _DEFAULTS}
            return replace(it, seeded=it.seeded or it.id in self._saved.values(), document={**it.document, **added})

        return list(map(shown, super().objects(kind)))
