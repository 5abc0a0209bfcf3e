"""What an updated cloud may rightly have otherwise than a fresh one, as the cloud sets it only once."""

_ADDRESSES = {"external_gateway_info", "fixed_ips"}


def kept_from_the_past(pair, contents):
    """The fields to which this pair's edits would give another value in a new object."""
    before, after = pair.before, pair.after

    def differs(key):
        return before.having(key) != after.having(key)

    def has(type_name, holds=lambda _: True):
        return any(it["type"] == type_name and holds(it["properties"]) for it in pair.definitions())

    gateways = (it for _, it in contents if it.get("device_owner") == "network:router_gateway")
    rules = [
        # A port takes it from its network.
        (_unfiltered(before) != _unfiltered(after), {"port_security_enabled", "security_groups"}),
        # A gateway gets no address in a subnet that comes later.
        (any(not it["fixed_ips"] for it in gateways), _ADDRESSES),
        # Who gets a second address depends on what came first.
        (has("OS::Neutron::Subnet", lambda it: it.get("ip_version") == 6), _ADDRESSES),
        # A gateway keeps the subnet that Neutron chose for it.
        (has("OS::Neutron::Router") and any(map(_has_a_choice_of_external_subnets, (before, after))), _ADDRESSES),
        # As in Heat, a subnet loses these if they are taken out.
        (differs("gateway_ip") or differs("allocation_pools"), {"gateway_ip", "allocation_pools"}),
        # A volume that was grown stays so.
        (differs("size"), {"size"}),
        (
            has("OS::Nova::Server", lambda it: it.get("user_data_update_policy") == "IGNORE"),
            {"OS-EXT-SRV-ATTR:user_data"},
        ),
        # A server's zone follows the host that Nova chose.
        (has("OS::Nova::HostAggregate"), {"OS-EXT-AZ:availability_zone"}),
        # A clone keeps the type that its source had.
        (has("OS::Cinder::Volume", lambda it: "source_volid" in it), {"volume_type", "volume_type_id"}),
        # A restored volume still shows its origin.
        (
            has("OS::Cinder::Volume", lambda it: "backup_id" in it),
            {"source_volid", "snapshot_id", "volume_image_metadata", "bootable"},
        ),
        # It follows the order in which they were made.
        (has("OS::Octavia::L7Policy", lambda it: "position" not in it), {"position"}),
    ]
    return {field for applies, fields in rules if applies for field in fields}


def _unfiltered(draft):
    networks = {name: it["properties"] for name, it in draft.resources.items() if it["type"].endswith("Net")}
    return {name for name, properties in networks.items() if properties.get("port_security_enabled") is False}


def _has_a_choice_of_external_subnets(draft):
    external = (
        name for name, it in draft.resources.items() if "router:external" in str(it) or "Provider" in it["type"]
    )
    return any(
        sum(draft.resources[it]["type"].endswith("Subnet") for it in draft.readers(name)) > 1 for name in external
    )
