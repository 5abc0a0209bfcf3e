"""The quotas of one project, as Nova and Cinder serve them."""

from collections.abc import Mapping
from typing import NamedTuple

from stoker.sandbox.api import Api
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import Field, envelope, integer, parse
from stoker.sandbox.store import Doc


class Limit(NamedTuple):
    kind: str
    """What the sandbox counts it under."""
    default: int = -1
    until: int = 1000
    """The first minor version that no longer has it."""

    def of(self, call: Call, project: str) -> int:
        return call.store.number(f"quota {project} {self.kind}", call.store.number(f"quota {self.kind}", self.default))


def serve_quotas(api: Api, limits: Mapping[str, Limit], deleted: int) -> None:
    fields = {name: Field(integer(-1), until=limit.until) for name, limit in limits.items()}

    def current(call: Call, project: str) -> Doc:
        return {name: limit.of(call, project) for name, limit in limits.items() if call.version < limit.until}

    @api.route("GET", "/os-quota-sets/*")
    def show(call: Call, project: str) -> Doc:
        if project != call.project:
            call.require_admin("os-quota-sets:show")
        return {"quota_set": {"id": project, **current(call, project)}}

    @api.route("PUT", "/os-quota-sets/*")
    def update(call: Call, project: str) -> Doc:
        call.require_admin("os-quota-sets:update")
        for name, value in parse(call, envelope(call, "quota_set"), fields).items():
            kind = limits[name].kind
            if 0 <= value < (used := call.store.number(f"used {project} {kind}")):
                raise Refusal(400, f"The quota {value} for {name} is less than the {used} in use.")
            call.store.set_number(f"quota {project} {kind}", value)
        return {"quota_set": current(call, project)}

    @api.route("DELETE", "/os-quota-sets/*", deleted)
    def reset(call: Call, project: str) -> None:
        call.require_admin("os-quota-sets:delete")
        for limit in limits.values():
            call.store.sql("DELETE FROM numbers WHERE name = ?", (f"quota {project} {limit.kind}",))
