"""The free addresses of each subnet, kept as ranges, so that taking one is a single look-up."""

from ipaddress import IPv6Address, ip_address, ip_network

from stoker.sandbox.call import Call
from stoker.sandbox.store import Doc


def number(address: str) -> int:
    return int(ip_address(address))


def _key(value: int) -> str:
    """SQLite's integers are too short for IPv6; these texts sort as the numbers do."""
    return f"{value:032x}"


def bounds(pool: Doc) -> tuple[int, int]:
    return number(pool["start"]), number(pool["end"])


def holds(subnet: Doc, address: str) -> bool:
    return ip_address(address) in ip_network(subnet["cidr"])


def is_automatic(subnet: Doc) -> bool:
    """Whether hosts make their own addresses from their MAC addresses."""
    return bool({subnet["ipv6_address_mode"], subnet["ipv6_ra_mode"]} & {"slaac", "dhcpv6-stateless"})


def from_mac(subnet: Doc, mac: str) -> str:
    octets = bytes.fromhex(mac.replace(":", ""))
    eui64 = int.from_bytes(octets[:3] + b"\xff\xfe" + octets[3:]) ^ (1 << 57)
    return str(IPv6Address(int(ip_network(subnet["cidr"]).network_address) | eui64))


def open_pools(call: Call, subnet: Doc) -> None:
    """Make the free ranges anew: the pools, less what ports hold."""
    close_pools(call, subnet)
    for pool in subnet["allocation_pools"]:
        _free(call, subnet, *bounds(pool))
    for port in call.store.find("port", "fixed_ips", f"subnet_id={subnet['id']}"):
        for fixed in port["fixed_ips"]:
            if fixed["subnet_id"] == subnet["id"]:
                take(call, subnet, fixed["ip_address"])


def close_pools(call: Call, subnet: Doc) -> None:
    call.store.sql("DELETE FROM free WHERE subnet = ?", (subnet["id"],))


def take(call: Call, subnet: Doc, address: str) -> None:
    wanted = number(address)
    found = _range_from(call, subnet, wanted)
    if found and found[0] <= wanted:
        call.store.sql("DELETE FROM free WHERE subnet = ? AND last = ?", (subnet["id"], _key(found[1])))
        _free(call, subnet, found[0], wanted - 1)
        _free(call, subnet, wanted + 1, found[1])


def take_any(call: Call, subnet: Doc) -> str | None:
    """Neutron picks at random. Going round the pool has the same effect, that a freed address does not come
    straight back, and starting well into it keeps clear of the low addresses that people choose by hand.
    """
    if not subnet["allocation_pools"]:
        return None
    first, last = bounds(subnet["allocation_pools"][0])
    size = last - first + 1
    start = first + (min(size, 256) * 5 // 8 + call.store.number(f"turn {subnet['id']}")) % size
    found = _range_from(call, subnet, start)
    if not found:
        start, found = 0, _range_from(call, subnet, 0)
    if not found:
        return None
    call.store.add(f"turn {subnet['id']}", 1)
    chosen = str(type(ip_address(subnet["allocation_pools"][0]["start"]))(max(start, found[0])))
    take(call, subnet, chosen)
    return chosen


def release(call: Call, subnet: Doc, address: str) -> None:
    freed = number(address)
    pooled = any(first <= freed <= last for first, last in map(bounds, subnet["allocation_pools"]))
    if pooled:
        _free(call, subnet, freed, freed)


def _range_from(call: Call, subnet: Doc, start: int) -> tuple[int, int] | None:
    query = "SELECT first, last FROM free WHERE subnet = ? AND last >= ? ORDER BY last LIMIT 1"
    row = call.store.sql(query, (subnet["id"], _key(start))).fetchone()
    return (int(row[0], 16), int(row[1], 16)) if row else None


def _free(call: Call, subnet: Doc, first: int, last: int) -> None:
    if first <= last:
        call.store.sql("INSERT INTO free VALUES (?, ?, ?)", (subnet["id"], _key(last), _key(first)))
