"""The promises, held against the cloud's own contents and its log of writes."""

from collections import Counter

from stoker.model.paths import is_within
from tests.simulation.broken import require
from tests.simulation.wishes import UNTOLD

TYPES = {
    "OS::Nova::Server": "server",
    "OS::Neutron::Port": "port",
    "OS::Neutron::Net": "network",
    "OS::Neutron::Subnet": "subnet",
    "OS::Neutron::FloatingIP": "floatingip",
    "OS::Cinder::Volume": "volume",
    "OS::Nova::KeyPair": "keypair",
}
FACTS = {
    "flavor": lambda it, ports: it["flavor"].get("id") or {512: "1", 2048: "2"}[it["flavor"]["ram"]],
    "volumes": lambda it, ports: [each["id"] for each in it["os-extended-volumes:volumes_attached"]],
    "ports": lambda it, ports: [port["id"] for port in ports],
    "addresses": lambda it, ports: [each["ip_address"] for port in ports for each in port["fixed_ips"]],
    "port": lambda it, ports: it["port_id"],
    "network": lambda it, ports: it["network_id"],
}
_AT_REST = {"server": ("ACTIVE",), "volume": ("available", "in-use")}


def contents(sandbox):
    """By id: all that was made, but for what the cloud keeps for itself."""
    found = (it for kind in TYPES.values() for it in sandbox.objects(kind) if not it.seeded)
    own = (it for it in found if not it.document.get("device_owner", "").startswith("network:"))
    return {it.name if it.kind == "keypair" else it.id: it for it in own}


def cloud_is_as_wished(sandbox, wishes, kept=()):
    """Every object is there once, healthy, with the right values and wiring, and nothing else is."""
    ids, objects = wishes.ids, contents(sandbox)
    require(ids.keys() == wishes.keys(), f"the stack and its template differ in {sorted(ids.keys() ^ wishes.keys())}")
    ports = [it.document for it in objects.values() if it.kind == "port"]
    for path, wish in wishes.items():
        if wish.kind in TYPES.values():
            found = objects.pop(ids[path], None)
            require(found, f"{path}: the cloud has no {wish.kind} {ids[path]}")
            own = [port for port in ports if port["device_id"] == found.id]
            _require_fit(path, wish, found, own)
            for port in own if "ports" not in wish.shows else ():
                del objects[port["id"]]
    for it in kept:
        require(found := objects.pop(it.id, None), f"the kept copy of {it.path} is gone")
        require(found.kind != "server" or found.status == "SHUTOFF", f"the kept copy of {it.path} is {found.status}")
    of_kept = {port["id"] for port in ports if port["device_id"] in {it.id for it in kept}}
    nothing_is_left({key: it for key, it in objects.items() if key not in of_kept})


def _require_fit(path, wish, found, ports):
    require(found.status in _AT_REST.get(wish.kind, (found.status,)), f"{path} is in {found.status}")
    told, untold, _ = wish.name.partition(UNTOLD)
    is_named = found.name.startswith(told) if untold or not told else found.name == told
    require(is_named, f"{path} is named {found.name}, and not {wish.name}")
    require(len(ports) == (wish.kind == "server"), f"{path} has {len(ports)} ports")
    for fact, wished in wish.shows.items():
        seen = FACTS[fact](found.document, ports)
        require(seen == wished, f"{path} has the {fact} {seen}, and not {wished}")


def nothing_is_left(objects):
    require(not objects, f"leaked: {[(it.kind, it.name, it.id) for it in objects.values()]}")


def written(writes):
    """The ids of the objects that were changed or deleted. An attachment is an object of its own."""
    steps = (write.path.split("/") for write in writes)
    return {it[2] for it in steps if len(it) > 2 and "os-volume_attachments" not in it}


def plan_was_true(plan, before, after, writes, lost):
    """`plan` has the action, the type and the id of each resource. `lost` are the paths of objects that had gone."""
    touched, now = written(writes), set(after.ids.values())
    actions = {it.id: it.action for it in plan if not it.type.endswith("Attachment")}
    for path, wish in before.items():
        if wish.kind in TYPES.values() and path not in lost:
            physical_id, action = before.ids[path], actions.get(before.ids[path], "keep")
            require(action != "keep" or physical_id not in touched, f"{path} was to be kept, and was written to")
            require(action not in ("keep", "update") or physical_id in now, f"{path} was to {action}, and has gone")
    planned = Counter(TYPES.get(it.type) for it in plan if it.action in ("create", "replace"))
    old = set(before.ids.values())
    made = Counter(it.kind for path, it in after.items() if it.kind in TYPES.values() and after.ids[path] not in old)
    require(made <= planned, f"{dict(made - planned)} more were made than planned")


def nothing_else_moved(before, after, writes, excused):
    touched = written(writes)
    for path, wish in before.items():
        is_same = after.get(path) == wish and _serials(before, path) == _serials(after, path)
        if wish.kind in TYPES.values() and is_same and not _is_under(path, excused):
            require(after.ids[path] == before.ids[path], f"{path} was replaced for no reason")
            require(before.ids[path] not in touched, f"{path} was written to for no reason")


def ids_and_data_are_kept(before, after, excused, detours=()):
    """Of nested stacks and volumes. `detours` are the trees that were asked for on the way, and may have been made."""
    for path, wish in before.items():
        is_same = path in after and _serials(before, path) == _serials(after, path)
        stays = is_same and all(_has(tree, before.origins[path]) for tree in detours)
        if wish.kind in ("stack", "volume") and stays and not _is_under(path, excused):
            loss = "its id" if wish.kind == "stack" else "its data"
            require(after.ids[path] == before.ids[path], f"{path} has lost {loss}")


def marks_were_obeyed(before, after, marked):
    for path in marked:
        is_new = after.ids.get(path) != before.ids[path] or before[path].kind == "keypair"  # Whose id is its name.
        require(is_new, f"{path} was marked, and is still the same")


def servers_were_revived(before, after, paths, marked):
    """One that was only stopped or soft-deleted is brought back, unless it has another cause to be replaced."""
    for path in paths:
        if after.get(path) == before[path] and not _is_under(path, marked):
            require(after.ids[path] == before.ids[path], f"{path} was replaced, though it could be brought back")


def _serials(wishes, path):
    return [part.serial for _, part in wishes.origins[path]]


def _is_under(path, holders):
    return any(is_within(path, holder) for holder in holders)


def _has(tree, origin):
    layout = tree.top
    for name, part in origin:
        other = layout.parts.get(name)
        if other is None or other.serial != part.serial or (part.inner and other.size < part.size):
            return False
        layout = other.inner
    return True
