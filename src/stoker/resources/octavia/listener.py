"""OS::Octavia::Listener."""

from collections.abc import Iterable
from typing import Any

from stoker.cloud import LOOKUPS, Document
from stoker.model.changes import Disruption
from stoker.model.values import is_known
from stoker.resources.base import Properties, StepFailed
from stoker.resources.declaring import NAME, SHOW, between, changeable, claim, is_set, one_of
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.neutron.matching import canonical
from stoker.resources.octavia import base
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Widening
from stoker.template.constraints import Format


class Listener(base.PartType):
    """A port on which a load balancer takes connections."""

    name = "OS::Octavia::Listener"
    collection = LOOKUPS["octavia.listener"].collection
    lookup = "octavia.listener"
    parent = "loadbalancer"
    loss = Disruption.RESTART
    parts = {"l7policies": "L7 policy"}
    properties = {
        "name": NAME,
        "description": base.DESCRIPTION,
        "admin_state_up": base.ADMIN_STATE_UP,
        "loadbalancer": Property(Shape.STRING, "Its load balancer.", required=True, refers="octavia.loadbalancer"),
        "protocol": Property(Shape.STRING, "What clients speak.", required=True, constraints=one_of(*base.PROTOCOLS)),
        "protocol_port": Property(Shape.INTEGER, "The port.", required=True, constraints=base.PORT_NUMBER),
        "default_pool": changeable(Shape.STRING, "Where traffic goes if no policy takes it.", refers="octavia.pool"),
        "connection_limit": changeable(
            Shape.INTEGER, "The most connections at a time, or -1 for any number.", default=-1, constraints=between(-1)
        ),
        "allowed_cidrs": changeable(
            Shape.LIST,
            "Who may connect.",
            item=Property(Shape.STRING, constraints=(Format("net_cidr"),)),
            if_empty=Widening(
                "let anyone connect",
                "Give a CIDR, such as 0.0.0.0/0 for anyone, or leave the property out.",
                may_be_written=True,
            ),
        ),
        "default_tls_container_ref": changeable(Shape.STRING, "Its certificate, as an address in Barbican."),
        "sni_container_refs": changeable(Shape.LIST, "More certificates, which are chosen by host name."),
        "tenant_id": base.TENANT_ID,
    }
    attributes = {
        "loadbalancers": Attribute("Its load balancer, as a list of one map with an id."),
        "default_pool_id": Attribute("Its default pool.", depends=("default_pool",), live=True),
        "show": SHOW,
    }
    renamed = {"loadbalancer": "loadbalancer_id", "default_pool": "default_pool_id", "tenant_id": "project_id"}
    cleared = {
        "default_pool_id": None,
        "allowed_cidrs": [],
        "default_tls_container_ref": None,
        "sni_container_refs": [],
    }
    part_of = "loadbalancer"
    unsayable = {"client_authentication": "NONE", "insert_headers": None, "hsts_max_age": None}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if properties["protocol"] == "TERMINATED_HTTPS" and not properties.get("default_tls_container_ref"):
            yield Flaw(("protocol",), "the protocol TERMINATED_HTTPS needs 'default_tls_container_ref'")

    async def vet_protocols(self, wanted: Properties, protocols: base.Protocols) -> None:
        if (protocol := wanted["protocol"]) == "PROXY":
            raise StepFailed("only a pool can have the protocol PROXY. Give its listener TCP or HTTP")
        has_certificate = is_set(wanted, "default_tls_container_ref") or is_set(wanted, "sni_container_refs")
        if has_certificate and isinstance(protocol, str) and protocol != "TERMINATED_HTTPS":
            raise StepFailed(f"a {protocol} listener takes no certificate. Use the protocol TERMINATED_HTTPS")
        base.require_fit(protocol, await protocols.of("pool", wanted.get("default_pool")))

    def holds(self, field: str, asked: Any, live: Any) -> bool:
        if field == "allowed_cidrs":
            asked = [canonical("cidr", each) for each in asked]
        return super().holds(field, asked, live)

    def claims(self, properties: Properties) -> Iterable[str]:
        port, transport = properties.get("protocol_port"), "udp" if properties.get("protocol") == "UDP" else "tcp"
        return claim("port number", properties.get("loadbalancer"), transport, str(port)) if is_known(port) else ()

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        """Its default pool names it, unless other listeners share that."""
        pools = await project.visible(LOOKUPS["octavia.pool"].collection)
        is_shared = len(pools.get(live["default_pool_id"], {}).get("listeners", ())) > 1
        return await super().describe(project, live if is_shared else {**live, "default_pool_id": None})
