"""The quotas of projects."""

from dataclasses import replace

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import Field, boolean, envelope, integer, parse
from stoker.sandbox.services.network.collection import api
from stoker.sandbox.store import Doc

KINDS = (
    *("floatingip", "network", "port", "rbac_policy", "router", "security_group", "security_group_rule", "subnet"),
    *("subnetpool", "trunk"),
)
FIELDS = {**dict.fromkeys(KINDS, Field(integer(-1))), "force": Field(boolean)}


def _as(call: Call, project: str) -> Call:
    if project != call.project:
        call.require_admin("get_quota")
    return replace(call, project=project)


@api.route("GET", "/quotas/*")
def show_quota(call: Call, project: str) -> Doc:
    return {"quota": {kind: _as(call, project).quota(kind) for kind in KINDS}}


@api.route("GET", "/quotas/*/details")
def show_quota_details(call: Call, project: str) -> Doc:
    its = _as(call, project)
    return {"quota": {kind: {"limit": its.quota(kind), "used": its.used(kind), "reserved": 0} for kind in KINDS}}


@api.route("GET", "/quotas/*/default")
def show_default_quota(call: Call, project: str) -> Doc:
    return {"quota": {kind: _as(call, project).store.number(f"quota {kind}", -1) for kind in KINDS}}


@api.route("PUT", "/quotas/*")
def update_quota(call: Call, project: str) -> Doc:
    call.require_admin("update_quota")
    limits = parse(call, envelope(call, "quota"), FIELDS)
    force = limits.pop("force", False)
    for kind, limit in limits.items():
        if not force and 0 <= limit < (used := _as(call, project).used(kind)):
            raise Refusal(400, f"The limit {limit} for {kind} is below the {used} that are in use.")
        call.store.set_number(f"quota {project} {kind}", limit)
    return show_quota(call, project)


@api.route("DELETE", "/quotas/*", 204)
def delete_quota(call: Call, project: str) -> None:
    call.require_admin("delete_quota")
    removed = [call.store.sql("DELETE FROM numbers WHERE name = ?", (f"quota {project} {kind}",)) for kind in KINDS]
    if not any(each.rowcount for each in removed):
        raise Refusal(404, f"Project {project} has no quota of its own.", "TenantQuotaNotFound")
