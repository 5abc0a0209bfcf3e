"""Server groups, and the choice of a host."""

from stoker.sandbox.api import Kind
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import Field, envelope, integer, list_of, one_of, parse, record
from stoker.sandbox.services.compute.aggregates import zones
from stoker.sandbox.services.compute.service import NAME, api
from stoker.sandbox.store import Doc

ANY_NUMBER_OF_HOSTS = "any number of hosts"
"""It is set in the copy of a cloud, whose hosts are not known."""
PAGING = {"offset": Field(integer()), "limit": Field(integer())}
POLICY = one_of("affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity")
FIELDS = {
    "name": Field(NAME, required=True),
    "policies": Field(list_of(POLICY, 1), required=True, until=64),
    "policy": Field(POLICY, required=True, since=64),
    "rules": Field(record(max_server_per_host=Field(integer(1))), since=64),
}


def choose_host(call: Call, server: Doc) -> str | None:
    """The least busy host that the server's zone and group allow."""
    group = call.store.get(server["_group"] or "") or {}
    policy = group.get("policy", "")
    hosts = [host for host, zone in zones(call).items() if server["pinned_availability_zone"] in (None, zone)]
    members = {host: call.used(f"{server['_group']} on {host}") for host in hosts}
    if policy == "anti-affinity" and not call.store.number(ANY_NUMBER_OF_HOSTS):
        hosts = [host for host in hosts if members[host] < group["rules"].get("max_server_per_host", 1)]
    elif policy == "affinity":
        hosts = [host for host in hosts if members[host]] or hosts
    lean = {"soft-affinity": -1, "soft-anti-affinity": 1}.get(policy, 0)
    return min(hosts, key=lambda host: (lean * members[host], call.used(f"servers on {host}")), default=None)


def _show(call: Call, group: Doc) -> Doc:
    members = [server["id"] for server in call.store.find("server", "_keys", f"group {group['id']}")]
    shown = {"id": group["id"], "name": group["name"], "members": members}
    if call.version >= 13:
        shown |= {"project_id": group["_project"], "user_id": group["_project"]}
    if call.version >= 64:
        return shown | {"policy": group["policy"], "rules": group["rules"]}
    return shown | {"policies": [group["policy"]], "metadata": {}}


@api.route("POST", "/os-server-groups")
def create_group(call: Call) -> Doc:
    values = parse(call, envelope(call, "server_group"), FIELDS)
    policy = values.get("policy") or next(iter(values["policies"]), "")
    if not policy or (policy.startswith("soft-") and call.version < 15):
        raise Refusal(400, f"Invalid input for policies: '{policy}' is not a policy of this version.")
    if values.get("rules") and policy != "anti-affinity":
        raise Refusal(400, "Only the anti-affinity policy takes rules.")
    group = call.new("server_group", {"name": values["name"], "policy": policy, "rules": values.get("rules", {})})
    call.store.save(group)
    return {"server_group": _show(call, group)}


@api.route("GET", "/os-server-groups")
def list_groups(call: Call) -> Doc:
    """Nova pages this list by offset, and gives no link to the next page."""
    paging = parse(call, {key: call.param(key) or 0 for key in ("offset", "limit")}, PAGING)
    size = min(paging["limit"] or call.settings.page_size, call.settings.page_size)
    groups = [group for group in call.store.scan("server_group") if group["_project"] == call.project]
    return {"server_groups": [_show(call, group) for group in groups[paging["offset"] :][:size]]}


@api.route("GET", "/os-server-groups/*")
def show_group(call: Call, id_: str) -> Doc:
    return {"server_group": _show(call, call.get("server_group", id_))}


@api.route("DELETE", "/os-server-groups/*", 204)
def delete_group(call: Call, id_: str) -> None:
    call.store.remove(call.get("server_group", id_)["id"])


api.kinds["server_group"] = Kind(_show, lambda call, group: delete_group(call, group["id"]))
