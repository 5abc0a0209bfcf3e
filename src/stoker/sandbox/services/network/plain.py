"""Neutron collections with no rules of their own: one row each."""

from stoker.sandbox.fields import TEXT, Field, boolean, cidr, list_of
from stoker.sandbox.services.network.collection import NAME, Collection

ADDRESS_GROUP = {"name": NAME, "addresses": Field(list_of(cidr), [], update=False)}
FLAVOR = {"name": NAME, "service_type": Field(TEXT, required=True, update=False), "enabled": Field(boolean, True)}

Collection("address_group", "/address-groups", ADDRESS_GROUP)
Collection("network_flavor", "/flavors", FLAVOR, {"service_profiles": []}, admin=True, key="flavor")
