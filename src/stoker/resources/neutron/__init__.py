"""The types of Neutron, the network service."""
