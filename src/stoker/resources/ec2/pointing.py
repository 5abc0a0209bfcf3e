"""Points floating IPs at ports or instances. An instance's port may change, so it is looked up each time."""

from stoker.cloud import PORTS, SERVERS, Cloud, Document
from stoker.model.values import Value
from stoker.resources.base import Properties, StepFailed
from stoker.resources.neutron import bindings


def target(properties: Properties) -> Value:
    return properties.get("NetworkInterfaceId") or properties.get("InstanceId")


async def instance_behind(cloud: Cloud, floating_ip: Document) -> str | None:
    port = await cloud.read(PORTS, floating_ip["port_id"]) if floating_ip["port_id"] else None
    return (port or {}).get("device_id") or None


async def leads(cloud: Cloud, floating_ip: Document | None, to: Properties) -> bool:
    if not floating_ip or not floating_ip["port_id"]:
        return False
    return target(to) in (floating_ip["port_id"], await instance_behind(cloud, floating_ip))


async def release(cloud: Cloud, floating_ip: Document | None, of: Properties) -> None:
    if floating_ip and await leads(cloud, floating_ip, of):
        await bindings.unbind(cloud, floating_ip["id"], floating_ip["port_id"])


async def point(cloud: Cloud, floating_ip: str, to: Properties) -> None:
    """At the port, or at the instance's first IPv4 address, or at nothing."""
    if "NetworkInterfaceId" in to or "InstanceId" not in to:
        await bindings.bind(cloud, floating_ip, to.get("NetworkInterfaceId"))
        return
    reply = await cloud.get(SERVERS.service, SERVERS.url(to["InstanceId"], "os-interface"))
    held = ((it["port_id"], ip["ip_address"]) for it in reply["interfaceAttachments"] for ip in it["fixed_ips"])
    if not (first := next((place for place in held if ":" not in place[1]), None)):
        raise StepFailed(f"instance {to['InstanceId']} has no IPv4 address to lead to")
    await bindings.bind(cloud, floating_ip, *first)
