"""Chooses the subnets of a port that names only its network, while the operation is deleting some of them."""

from collections.abc import Sequence

from stoker.cloud import SUBNETS, Document
from stoker.resources.base import Context
from stoker.resources.neutron.obstacles import SUBNET_TYPES
from stoker.resources.tokens import key_in

NO_ADDRESS = "no address:"
"""Followed by its id, the claim of a port that has none, by which a new subnet finds it."""


def is_on_a_server(port: Document) -> bool:
    return bool(port["device_owner"].startswith("compute:"))


def is_automatic(subnet: Document) -> bool:
    """With SLAAC, Neutron gives every port an address unasked, and takes it away with the subnet."""
    return bool({subnet.get("ipv6_address_mode"), subnet.get("ipv6_ra_mode")} & {"slaac", "dhcpv6-stateless"})


def is_losing_a_subnet(context: Context, network: str) -> bool:
    return any(copy.kind in SUBNET_TYPES for copy in context.doomed_users(network))


async def for_new_port(context: Context, network: str) -> Document:
    """The field `fixed_ips`, or no field if Neutron may choose."""
    return {"fixed_ips": await in_staying_subnets(context, network, ())} if is_losing_a_subnet(context, network) else {}


async def in_staying_subnets(context: Context, network: str, held: Sequence[Document]) -> list[Document]:
    """The addresses that a port can keep, and a new one of each IP version that it would otherwise lack."""
    listed = await context.cloud.having(SUBNETS, "network_id", network)
    going = {copy.key for copy in context.doomed_users(network)}  # One whose create went unanswered has no id yet.
    staying = {it["id"]: it for it in listed if not context.is_doomed(it["id"]) and key_in(it) not in going}
    kept = [it for it in held if it["subnet_id"] in staying]
    versions = {staying[it["subnet_id"]]["ip_version"] for it in kept if not is_automatic(staying[it["subnet_id"]])}
    lacking = {it["ip_version"]: it["id"] for it in reversed(staying.values()) if not is_automatic(it)}
    # Neutron adds the automatic ones by itself only for a port that names no subnet at all.
    automatic = {key for key, it in staying.items() if is_automatic(it)} - {it["subnet_id"] for it in kept}
    added = [*(subnet for version, subnet in lacking.items() if version not in versions), *sorted(automatic)]
    return [*kept, *({"subnet_id": subnet} for subnet in added)]
