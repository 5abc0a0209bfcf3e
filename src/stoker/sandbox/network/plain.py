"""Neutron collections with no rules of their own: one row each."""

from stoker.sandbox.fields import TEXT, UUID, Field, boolean, cidr, integer, list_of, nullable, one_of
from stoker.sandbox.network.collection import NAME, Collection

SHAREABLE = {"name": NAME, "shared": Field(boolean, False, admin=True)}
QOS_POLICY = {**SHAREABLE, "is_default": Field(boolean, False)}
ADDRESS_SCOPE = {**SHAREABLE, "ip_version": Field(one_of(4, 6), required=True, update=False)}
ADDRESS_GROUP = {"name": NAME, "addresses": Field(list_of(cidr), [], update=False)}
FLAVOR = {"name": NAME, "service_type": Field(TEXT, required=True, update=False), "enabled": Field(boolean, True)}
SEGMENT = {
    "name": Field(nullable(TEXT), None),
    "network_id": Field(UUID, required=True, update=False),
    "network_type": Field(TEXT, required=True, update=False),
    "physical_network": Field(nullable(TEXT), None, update=False),
    "segmentation_id": Field(nullable(integer()), None, update=False),
}

Collection("address_group", "/address-groups", ADDRESS_GROUP)
Collection("address_scope", "/address-scopes", ADDRESS_SCOPE)
Collection("network_flavor", "/flavors", FLAVOR, {"service_profiles": []}, admin=True, key="flavor")
Collection("qos_policy", "/qos/policies", QOS_POLICY, {"rules": []}, admin=True, key="policy")
Collection("segment", "/segments", SEGMENT, admin=True)
