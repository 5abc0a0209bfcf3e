"""A compute driver whose amphorae never boot, but have real ports. Octavia's real network driver runs on top of it."""

import types

from octavia.common import clients
from octavia.compute.drivers.noop_driver.driver import NoopComputeDriver


def neutron():
    return clients.NeutronAuth.get_neutron_client().network


class PortsOnlyCompute(NoopComputeDriver):
    def attach_network_or_port(self, compute_id, network_id=None, ip_address=None, port_id=None):
        port = neutron().update_port(port_id, device_id=compute_id, device_owner="compute:nova")
        return types.SimpleNamespace(net_id=port.network_id, port_id=port.id, fixed_ips=port.fixed_ips)

    def detach_port(self, compute_id, port_id):
        neutron().update_port(port_id, device_id="", device_owner="")

    def delete(self, compute_id):
        for port in neutron().ports(device_id=compute_id):
            self.detach_port(compute_id, port.id)
