"""Where a pair begins. Random additions seldom make a whole working network, so half of the pairs begin with one."""

from tests.pairs import catalog
from tests.pairs.drafts import Draft
from tests.pairs.edits import Editor
from tests.support import attr, ref, res, server, volume

_SITE = {
    "net1": res("OS::Neutron::Net"),
    "subnet1": res("OS::Neutron::Subnet", network=ref("net1"), cidr="10.9.0.0/24"),
    "router1": res("OS::Neutron::Router", external_gateway_info={"network": "public"}),
    "routerinterface1": res("OS::Neutron::RouterInterface", router=ref("router1"), subnet=ref("subnet1")),
    "port1": res("OS::Neutron::Port", network=ref("net1")),
}
_FLOATING = {"floatingip1": res("OS::Neutron::FloatingIP", floating_network="public")}
_OUTSIDE = {
    "net2": res("OS::Neutron::Net", value_specs={"router:external": True}),
    "subnet2": res("OS::Neutron::Subnet", network=ref("net2"), cidr="10.7.0.0/24"),
}
_ADDITIONS = [
    {"floatingip1": res("OS::Neutron::FloatingIP", floating_network="public", port_id=ref("port1"))},
    _FLOATING
    | {
        "association1": res(
            "OS::Neutron::FloatingIPAssociation", floatingip_id=ref("floatingip1"), port_id=ref("port1")
        )
    },
    _FLOATING
    | {
        "forward1": res(
            "OS::Neutron::FloatingIPPortForward",
            floating_ip=ref("floatingip1"),
            protocol="tcp",
            external_port=2222,
            internal_port=ref("port1"),
            internal_ip_address=attr("port1", "fixed_ips", 0, "ip_address"),
        )
    },
    _FLOATING | {"server1": server(networks=[{"subnet": ref("subnet1"), "floating_ip": ref("floatingip1")}])},
    {"server1": server(networks=[{"network": ref("net1")}])},
    {"server1": server(networks=[{"port": ref("port1")}])},
    {
        "server1": server(networks=[{"network": ref("net1")}]),
        "volume1": volume(),
        "attachment1": res("OS::Cinder::VolumeAttachment", instance_uuid=ref("server1"), volume_id=ref("volume1")),
    },
    {
        "route1": res(
            "OS::Neutron::ExtraRoute", router_id=ref("router1"), destination="10.70.0.0/24", nexthop="10.9.0.9"
        )
    },
    _OUTSIDE,
    _OUTSIDE
    | {
        "router1": res("OS::Neutron::Router", external_gateway_info={"network": ref("net2")}),
        "floatingip1": res("OS::Neutron::FloatingIP", floating_network=ref("net2"), port_id=ref("port1")),
    },
]


def first_draft(random):
    editor = Editor(random, Draft())
    if random.random() < 0.5 and "Neutron" in catalog.FAMILIES:
        additions = random.sample(_ADDITIONS, random.randint(0, 2))
        editor.draft = Draft({name: it for part in (_SITE, *additions) for name, it in part.items()}).copy()
    else:
        editor.add(random.choice(catalog.TYPES))
    for _ in range(random.randint(0, 3)):
        editor.edit()
    if random.random() < 0.2:
        editor.draft.nested = {name for name in sorted(editor.draft.resources) if random.random() < 0.8}
    return editor.draft
