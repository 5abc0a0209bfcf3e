"""What one stack made and retained, another can read by `external_id`."""

from tests.support import Stack, actions, attr, hot, outputs, port, ref, res, server, volume

RESOURCES = {
    "net": res("OS::Neutron::Net"),
    "sub": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24"),
    "router": res("OS::Neutron::Router", external_gateway_info={"network": "public"}),
    "interface": res("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("sub")),
    "nic": port(network=ref("net")),
    "ip": res("OS::Neutron::FloatingIP", floating_network="public"),
    "binding": res("OS::Neutron::FloatingIPAssociation", floatingip_id=ref("ip"), port_id=ref("nic")),
    "filter": res("OS::Neutron::SecurityGroup"),
    "rule": res("OS::Neutron::SecurityGroupRule", security_group=ref("filter")),
    "key": res("OS::Nova::KeyPair", name="key"),
    "apart": res("OS::Nova::ServerGroup"),
    "host": server(tags=["own"]),
    "disk": volume(),
    "plug": res("OS::Cinder::VolumeAttachment", instance_uuid=ref("host"), volume_id=ref("disk")),
}


def test_every_cloud_type_can_be_external_and_is_then_only_read(stoker, cloud, tmp_path):
    maker, reader = Stack(stoker, tmp_path / "maker"), Stack(stoker, tmp_path / "reader")
    read = outputs(key=attr("key", "public_key"), tags=attr("host", "tags"), address=attr("ip", "floating_ip_address"))
    maker.apply(hot({name: {**each, "deletion_policy": "Retain"} for name, each in RESOURCES.items()}, outputs=read))
    ids, values, writes = maker.ids(), maker.outputs(), cloud.writes()
    maker.destroy()
    external = {name: {"type": each["type"], "external_id": ids[name]} for name, each in RESOURCES.items()}

    reader.apply(hot(external, outputs=read))

    assert (reader.ids(), reader.outputs()) == (ids, values)
    assert reader.check() == actions(reader.plan(hot(external, outputs=read))) == {}
    reader.destroy()
    assert cloud.writes() == writes
