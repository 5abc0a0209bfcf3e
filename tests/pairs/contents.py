"""What a cloud holds, in a form that is equal for two clouds which differ only in ids, addresses and times."""

import json
import re
from collections import Counter

_UUID = re.compile(r"[0-9a-f]{8}-?[0-9a-f]{4}-?[0-9a-f]{4}-?[0-9a-f]{4}-?[0-9a-f]{12}")
_ADDRESS = re.compile(r"(\d{1,3}\.){3}\d{1,3}(/\d+)?|[0-9a-f]{0,4}(:[0-9a-f]{0,4}){2,7}(/\d+)?")
_TOKEN = re.compile(r"\s*\[stoker:[^\]]*\]|stoker-[a-z2-7]{24}")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\S*")
_ALLOCATED = {"ip_address", "fixed_ip_address", "floating_ip_address", "internal_ip_address", "vip_address"}
"""Where a template asks for one of these, a check holds the object to it."""
_CHOSEN_BY_THE_CLOUD = {
    *(f"OS-EXT-SRV-ATTR:{it}" for it in ("hostname", "host", "hypervisor_hostname", "instance_name", "reservation_id")),
    *("hostId", "binding:host_id", "device", "addresses", "links", "stoker_token", "revision_number", "updated_at"),
    *("ip_allocation", "provider:segmentation_id", "segmentation_id", "dns_assignment", "port_details"),
    *("standard_attr_id", "host_name", "serial", "version", "age"),
}


def contents_of(objects, ids, stack_name, draft):
    """The objects that were made, by the path of their resource."""
    written = json.dumps(draft.resources)
    choosing = {ids[draft.path(name)] for name, it in draft.resources.items() if _leaves_its_subnet_open(it)}
    labels = {it.id: it.name if it.seeded else f"a {it.kind}" for it in objects}
    labels |= {physical_id: path for path, physical_id in ids.items() if physical_id in labels}
    generated = re.compile(rf"{stack_name}-[\w-]*[a-z2-7]{{12}}")

    def plain(value):
        if isinstance(value, dict):
            kept = {key: item for key, item in value.items() if key not in _CHOSEN_BY_THE_CLOUD}
            kept |= {"description": ""} if kept.get("description", "") is None else {}
            return {plain(key): bool(item) if key in _ALLOCATED else plain(item) for key, item in kept.items()}
        if isinstance(value, list):
            return sorted((it for it in map(plain, value) if it != ""), key=_text)
        if not isinstance(value, str):
            return value
        if _ADDRESS.fullmatch(value):
            return value if f'"{value}"' in written else "an address"
        value = generated.sub("a generated name", _TIME.sub("a time", _TOKEN.sub("", value)))
        return _UUID.sub(lambda found: labels.get(found[0], "an id"), value)

    return [(labels[it.id], plain(_comparable(it, written, choosing))) for it in objects if not it.seeded]


def _leaves_its_subnet_open(definition):
    return definition["type"] in ("OS::Neutron::Port", "OS::Nova::Server") and '"subnet"' not in json.dumps(definition)


def _comparable(found, written, choosing):
    """Its document, without what the cloud chooses once and for all."""
    document = dict(found.document)
    if document.get("device_owner", "").startswith("compute:"):
        # Nova gives a port its server's host name, and gives no name to one that it makes itself.
        document |= {"dns_name": None, "name": "" if "-port-" in document["name"] else document["name"]}
    if found.kind == "port" and not choosing.isdisjoint((found.id, document["device_id"])):
        document["fixed_ips"] = [{**it, "subnet_id": "any"} for it in document["fixed_ips"]]
    if found.kind == "user":  # Keystone can empty an address, but not take the field away.
        document.setdefault("email", None)
    if document.get("type") == "SOA":  # It has the serial.
        document["records"] = None
    if found.kind == "vpnservice":  # It is pending until its first connection, and stays active when that goes.
        document["status"] = None
    if found.kind == "subnetpool":
        document["default_quota"] = document["default_quota"] or None
    if found.kind == "volume":
        document["metadata"] = {"readonly": "False", **document["metadata"]}
    if found.kind == "keypair" and document["public_key"] not in written:
        document |= {"public_key": None, "fingerprint": None}
    return document | {"id": None, "is_default": bool(document.get("is_default"))}


def differences(got, expected, ignored=()):
    """A line for each object or field in which they differ."""
    got, expected = ([(label, it | dict.fromkeys(ignored)) for label, it in each] for each in (got, expected))
    extra, lacking = (Counter(map(_text, one)) - Counter(map(_text, other)) for one, other in _both_ways(got, expected))
    extra, lacking = ([json.loads(it) for it in each.elements()] for each in (extra, lacking))
    lines = []
    for label, document in extra:
        alike = [it for it in lacking if it[0] == label]
        if not alike:
            lines.append(f"{label} should not be there")
            continue
        lacking.remove(partner := min(alike, key=lambda it: len(_fields(document, it[1]))))
        lines += [
            f"{label}: {it} is {document.get(it)}, not {partner[1].get(it)}" for it in _fields(document, partner[1])
        ]
    return lines + [f"{label} is not there" for label, _ in lacking]


def _both_ways(one, other):
    return (one, other), (other, one)


def _fields(one, other):
    return [key for key in sorted({**one, **other}) if one.get(key, ...) != other.get(key, ...)]


def _text(value):
    return json.dumps(value, sort_keys=True)
