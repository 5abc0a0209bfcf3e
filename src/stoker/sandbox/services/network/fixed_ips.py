"""Which addresses a port gets."""

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.services.network import addresses
from stoker.sandbox.services.network.collection import invalid
from stoker.sandbox.services.network.subnets import subnets_of, usable
from stoker.sandbox.store import Doc


def holder_of(call: Call, subnet: Doc, address: str) -> Doc | None:
    return call.store.first("port", "_keys", f"address {subnet['id']} {address}")


def assign(call: Call, port: Doc, wanted: list[Doc] | None, held: list[Doc]) -> list[Doc]:
    """The addresses of a port that holds `held` and asks for `wanted`; None asks for one of each IP version."""
    subnets = subnets_of(call, port["network_id"])
    is_router = port["device_owner"].startswith("network:router_interface")
    automatic = [] if is_router else [subnet for subnet in subnets if addresses.is_automatic(subnet)]
    if wanted is None:
        families = [[each for each in subnets if each["ip_version"] == v and each not in automatic] for v in (4, 6)]
        result = [_any_address(call, port, family) for family in families if family]
    else:
        requests = [(_subnet_for(call, port, subnets, each), each.get("ip_address")) for each in wanted]
        result = _reassign(call, port, [each for each in requests if each[0] not in automatic], held, automatic)
        for subnet, address in requests:
            if subnet in automatic and address not in (None, addresses.from_mac(subnet, port["mac_address"])):
                raise invalid(f"{address} cannot be assigned by hand, as subnet {subnet['id']} uses SLAAC")
        kept = {subnet["id"] for subnet, _ in requests} | {ip["subnet_id"] for ip in held}
        automatic = [subnet for subnet in automatic if subnet["id"] in kept]
    return result + [_fixed(subnet, addresses.from_mac(subnet, port["mac_address"])) for subnet in automatic]


def release(call: Call, fixed_ips: list[Doc]) -> None:
    for fixed in fixed_ips:
        subnet = call.store[fixed["subnet_id"]]
        if not addresses.is_automatic(subnet):
            addresses.release(call, subnet, fixed["ip_address"])


def _reassign(
    call: Call, port: Doc, requests: list[tuple[Doc, str | None]], held: list[Doc], automatic: list[Doc]
) -> list[Doc]:
    """Named addresses go first. A request that names only a subnet keeps an address that the port has there."""
    spare = [ip for ip in held if all(ip["subnet_id"] != subnet["id"] for subnet in automatic)]
    granted: dict[int, Doc] = {}
    for position, (subnet, address) in sorted(enumerate(requests), key=lambda each: each[1][1] is None):
        fitting = [ip for ip in spare if ip["subnet_id"] == subnet["id"] and address in (None, ip["ip_address"])]
        if fitting:
            spare.remove(fitting[0])
            granted[position] = fitting[0]
        elif address is None:
            granted[position] = _any_address(call, port, [subnet])
        elif _fixed(subnet, address) in granted.values():
            raise invalid(f"the address {address} is given twice")
        elif holder_of(call, subnet, address):
            message = f"IP address {address} is already allocated in subnet {subnet['id']}."
            raise Refusal(409, message, "IpAddressAlreadyAllocated")
        else:
            addresses.take(call, subnet, address)
            granted[position] = _fixed(subnet, address)
    release(call, spare)
    return [granted[position] for position in range(len(requests))]


def _subnet_for(call: Call, port: Doc, subnets: list[Doc], request: Doc) -> Doc:
    address = request.get("ip_address")
    if "subnet_id" in request:
        subnet = call.get("subnet", request["subnet_id"])
        if subnet["network_id"] != port["network_id"]:
            raise invalid(f"subnet {subnet['id']} is not on network {port['network_id']}")
        subnets = [subnet]
    elif address is None:
        raise invalid("a fixed IP needs a subnet_id or an ip_address")
    for subnet in subnets:
        if address is None or _is_host(subnet, address):
            return subnet
    scope = "subnet" if "subnet_id" in request else "network"
    raise Refusal(400, f"IP address {address} is not a valid IP for the {scope}.", f"InvalidIpFor{scope.title()}")


def _is_host(subnet: Doc, address: str) -> bool:
    first, last = usable(subnet)
    # An IPv6 router may have the first address of its subnet.
    return addresses.holds(subnet, address) and (":" in address or first <= addresses.number(address) <= last)


def _any_address(call: Call, port: Doc, subnets: list[Doc]) -> Doc:
    for subnet in subnets:
        if address := addresses.take_any(call, subnet):
            return _fixed(subnet, address)
    message = f"No more IP addresses available on network {port['network_id']}."
    raise Refusal(409, message, "IpAddressGenerationFailure")


def _fixed(subnet: Doc, address: str) -> Doc:
    return {"subnet_id": subnet["id"], "ip_address": address}
