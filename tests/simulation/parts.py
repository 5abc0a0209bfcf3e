"""What trees are made of. Each kind of part gives its resources, and what the cloud must then hold."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.support import attr, dummy, group, port, ref, res, server, volume

FLAVORS = ("1", "2")
_ADDRESS = "10.50.0.9"


@dataclass(frozen=True)
class Wish:
    """What one resource must be. Whatever has the same wish after an operation must not have moved."""

    kind: str = ""
    """The sandbox's, "stack" for a holder, or nothing for what lives in the store."""
    name: str = ""
    shows: dict = field(default_factory=dict)
    """What the cloud must show of it: see `promises.FACTS`."""
    made_from: tuple = ()


@dataclass(frozen=True)
class Kind:
    resources: Callable
    """Given a part's name, the part and its text as an expression: the resources, by name."""
    wishes: Callable
    """Given the part, its text as a value, and the id of each resource by suffix: the wishes, by suffix."""
    reading: Callable = ref
    """The expression by which a later part reads it."""


def _server(text, **properties):
    return server(name=text, user_data_format="RAW", **{"user_data": text, **properties})


def _plugged(name, part, text):
    return {
        f"{name}_nic": port(name="nic"),
        f"{name}_ip": res("OS::Neutron::FloatingIP", floating_network="public", port_id=ref(f"{name}_nic")),
        name: _server(text, networks=[{"port": ref(f"{name}_nic")}]),
    }


def _plugged_wishes(part, text, id_of):
    return {
        "_nic": Wish("port"),
        "_ip": Wish("floatingip", shows={"port": id_of("_nic")}),
        "": Wish("server", text, {"ports": [id_of("_nic")]}),
    }


def _booted(name, part, text, **properties):
    disk = {"volume_id": ref(f"{name}_disk"), "boot_index": 0, "delete_on_termination": True}
    return {
        f"{name}_disk": volume(image="cirros"),
        name: _server(text, image=None, block_device_mapping_v2=[disk], **properties),
    }


def _booted_wishes(part, text, id_of):
    return {"_disk": Wish("volume"), "": Wish("server", text, {"volumes": [id_of("_disk")]})}


def _keyed(name, part, text):
    """Its server is deleted before its successor is made."""
    pair = res("OS::Nova::KeyPair", name=f"key{part.serial}", save_private_key=True)
    return {f"{name}_key": pair, **_booted(name, part, text, key_name=ref(f"{name}_key"))}


def _keyed_wishes(part, text, id_of):
    return {"_key": Wish("keypair", f"key{part.serial}"), **_booted_wishes(part, text, id_of)}


def _attached(name, part, text):
    link = res("OS::Cinder::VolumeAttachment", instance_uuid=ref(name), volume_id=ref(f"{name}_disk"))
    return {f"{name}_disk": volume(), name: _server(text), f"{name}_link": link}


def _network(name, /, **properties):
    subnet = res("OS::Neutron::Subnet", network=ref(name), cidr="10.50.0.0/24")
    return {name: res("OS::Neutron::Net", **properties), f"{name}_subnet": subnet}


def _network_wishes(part, text, id_of):
    on_it = {"network": id_of("")}
    return {"": Wish("network", text), "_subnet": Wish("subnet", shows=on_it), "_nic": Wish("port", shows=on_it)}


def _addressed(name, part, text):
    networks = [{"subnet": ref(f"{name}_net_subnet"), "fixed_ip": _ADDRESS}]
    return {**_network(f"{name}_net"), name: _server(text, networks=networks)}


def _addressed_wishes(part, text, id_of):
    return {
        "_net": Wish("network"),
        "_net_subnet": Wish("subnet", shows={"network": id_of("_net")}),
        "": Wish("server", text, {"addresses": [_ADDRESS]}, (id_of("_net_subnet"),)),
    }


def _awaited(name, part, text):
    user_data = {"list_join": [" ", [attr(f"{name}_handle", "token"), text]]}
    wait = res("OS::Heat::WaitCondition", handle=ref(f"{name}_handle"), timeout=part.patience)
    return {
        f"{name}_handle": res("OS::Heat::WaitConditionHandle"),
        name: _server(text, user_data=user_data),
        f"{name}_wait": {**wait, "depends_on": name},
    }


def _member(part, text):
    return res(part.inner.file, given=text)


def _group(name, part, text):
    policy = {"rolling_update": part.rolling, "batch_create": {"max_batch_size": 1}} if part.rolling else {}
    return {name: {**group(part.size, _member(part, text)), "update_policy": policy}}


def _scaling(name, part, text):
    sizes = {"min_size": 1, "max_size": 5, "desired_capacity": part.size}
    scaled = res("OS::Heat::AutoScalingGroup", **sizes, resource=_member(part, text), rolling_updates=part.rolling)
    policy = {"auto_scaling_group_id": ref(name), "adjustment_type": "change_in_capacity"}
    return {
        name: scaled,
        f"{name}_up": res("OS::Heat::ScalingPolicy", **policy, scaling_adjustment=1),
        f"{name}_down": res("OS::Heat::ScalingPolicy", **policy, scaling_adjustment=-1),
    }


def _digest_of(*attribute):
    return lambda name: {"digest": ["md5", {"list_join": [",", attr(name, *attribute)]}]}


def _one(make, kind="", reading=ref):
    return Kind(lambda name, part, text: {name: make(text)}, lambda part, text, id_of: {"": Wish(kind, text)}, reading)


def _retaining(kind, suffix):
    def resources(name, part, text):
        made = kind.resources(name, part, text)
        return {**made, name + suffix: {**made[name + suffix], "deletion_policy": "Retain"}}

    return Kind(resources, kind.wishes)


def _holder(*beside):
    return lambda part, text, id_of: {"": Wish("stack"), **dict.fromkeys(beside, Wish())}


LEAVES = {
    "value": _one(lambda text: res("OS::Heat::Value", value=text), reading=lambda name: attr(name, "value")),
    "key": _one(lambda text: res("OS::Heat::RandomString", salt=text), reading=lambda name: attr(name, "value")),
    "slow": _one(lambda text: dummy(value=text, update_replace=True, wait_secs=0.3)),
    "port": _one(lambda text: port(name=text), "port"),
    "volume": _one(lambda text: volume(name=text), "volume"),
    "server": Kind(
        lambda name, part, text: {name: server(name=text, flavor=FLAVORS[part.size % 2])},
        lambda part, text, id_of: {"": Wish("server", text, {"flavor": FLAVORS[part.size % 2]})},
    ),
    "rebuilt": _one(lambda text: _server(text, user_data_update_policy="REBUILD"), "server"),
    "plugged": Kind(_plugged, _plugged_wishes),
    "booted": Kind(_booted, _booted_wishes),
    "attached": Kind(_attached, lambda *given: {**_booted_wishes(*given), "_link": Wish()}),
    "network": Kind(
        lambda name, part, text: {**_network(name, name=text), f"{name}_nic": port(network=ref(name))}, _network_wishes
    ),
    "addressed": Kind(_addressed, _addressed_wishes),
    "awaited": Kind(_awaited, lambda part, text, id_of: {"_handle": Wish(), "": Wish("server", text), "_wait": Wish()}),
}
RETAINING = {
    "retained volume": _retaining(LEAVES["volume"], ""),
    "retained disk": _retaining(LEAVES["booted"], "_disk"),
    "retained subnet": _retaining(LEAVES["network"], "_subnet"),
}
"""A copy goes by the policy that its path has last, so none of these ever shares a path with another part."""
TOP_LEAVES = {"keyed": Kind(_keyed, _keyed_wishes)}
"""Two members of a group could not both have the name of its key pair."""
BOOTED = ("booted", "retained disk", "keyed")
HOLDERS = {
    "nested": Kind(lambda name, part, text: {name: _member(part, text)}, _holder(), lambda name: attr(name, "out")),
    "group": Kind(_group, _holder(), _digest_of("out")),
    "scaling": Kind(_scaling, _holder("_up", "_down"), _digest_of("outputs_list", "out")),
}
KINDS = LEAVES | RETAINING | TOP_LEAVES | HOLDERS
