"""OS::Magnum::ClusterTemplate, and its old name."""

from collections.abc import Iterable

from stoker.cloud import Cloud, Collection, Document
from stoker.model.records import Copy
from stoker.resources.base import Context, Peers, Properties, StepFailed
from stoker.resources.declaring import between, changeable, one_of
from stoker.resources.empty_values import TRUE_OR_FALSE
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.rest import RestType
from stoker.resources.schema import Flaw, Property, Shape, Widening
from stoker.template.constraints import Format

SERVICE = "container-infra"
CLUSTER_TEMPLATE = "magnum.cluster_template"

_VOLUME_DRIVERS = {"kubernetes": "cinder", "swarm": "rexray", "mesos": "rexray"}
_OTHER_DRIVER = "a replacement would have the storage driver devicemapper, and not overlay2"
_ONLY_KUBERNETES = "1.11"
"""A Magnum that has this microversion has dropped the others."""


async def patch(context: Context, collection: Collection, fields: Document) -> None:
    operations = [{"op": "replace", "path": f"/{field}", "value": value} for field, value in fields.items()]
    await context.cloud.patch(SERVICE, collection.url(context.id), operations)


class ClusterTemplate(RestType):
    """What clusters are made from."""

    name = "OS::Magnum::ClusterTemplate"
    tried = False
    collection = Collection(SERVICE, "/clustertemplates", "", "clustertemplates", id="uuid", called="cluster template")
    lookup = CLUSTER_TEMPLATE
    properties = {
        "name": Property(Shape.STRING, "Its name. One is made up if this is left out."),
        "coe": Property(Shape.STRING, "What runs the containers.", required=True, constraints=one_of(*_VOLUME_DRIVERS)),
        "image": Property(Shape.STRING, "The image of every node.", required=True, refers="glance.image"),
        "flavor": Property(Shape.STRING, "The flavor of the workers.", refers="nova.flavor"),
        "master_flavor": Property(Shape.STRING, "The flavor of the masters.", refers="nova.flavor"),
        "keypair": Property(Shape.STRING, "The key pair of every node.", refers="nova.keypair"),
        "server_type": Property(Shape.STRING, "Virtual or bare metal.", default="vm", constraints=one_of("vm", "bm")),
        "external_network": Property(Shape.STRING, "The way out.", required=True, refers="neutron.network"),
        "fixed_network": Property(Shape.STRING, "The network of the nodes.", refers="neutron.network"),
        "fixed_subnet": Property(Shape.STRING, "Their subnet.", refers="neutron.subnet"),
        "dns_nameserver": Property(Shape.STRING, "Their name server.", constraints=(Format("ip_addr"),)),
        "network_driver": Property(Shape.STRING, "What connects the containers."),
        "volume_driver": Property(Shape.STRING, "What gives them volumes.", constraints=one_of("cinder", "rexray")),
        "docker_volume_size": Property(Shape.INTEGER, "Each node's room for them, in GiB.", constraints=between(1)),
        "docker_storage_driver": Property(
            Shape.STRING,
            "How they are stored; else devicemapper, if they have a volume.",
            constraints=one_of("devicemapper", "overlay"),
        ),
        "http_proxy": Property(Shape.STRING, "The nodes' proxy for HTTP."),
        "https_proxy": Property(Shape.STRING, "Their proxy for HTTPS."),
        "no_proxy": Property(Shape.STRING, "The hosts that need no proxy, with commas between."),
        "labels": Property(Shape.MAP, "Settings for Magnum's driver."),
        "tls_disabled": Property(Shape.BOOLEAN, "Whether the API goes without TLS.", default=False),
        "registry_enabled": Property(Shape.BOOLEAN, "Whether a cluster has an image registry.", default=False),
        "master_lb_enabled": Property(Shape.BOOLEAN, "Whether the masters have a load balancer.", default=True),
        "floating_ip_enabled": Property(
            Shape.BOOLEAN,
            "Whether the nodes have floating IPs.",
            default=True,
            if_empty=Widening("give every node a floating IP", TRUE_OR_FALSE),
        ),
        "public": changeable(Shape.BOOLEAN, "Whether every project may use it, for an admin.", default=False),
    }
    renamed = {name: f"{name}_id" for name in ("image", "flavor", "master_flavor", "keypair", "external_network")}
    filters = ()
    generated = True
    only_if_named = True
    unsayable = {"insecure_registry": None, "apiserver_port": None}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        coe, driver = properties["coe"], properties.get("volume_driver")
        if isinstance(coe, str) and isinstance(driver, str) and driver != _VOLUME_DRIVERS[coe]:
            yield Flaw(("volume_driver",), "the volume_driver does not suit the coe", "Only kubernetes takes cinder.")

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        coe, had = wanted["coe"], copy and copy.properties["coe"]
        if coe in ("swarm", "mesos") and coe != had and await cloud.supports(SERVICE, _ONLY_KUBERNETES):
            raise StepFailed(f"this cloud's Magnum no longer runs {coe}. Set 'coe' to kubernetes")
        # Heat's default, which Magnum refuses where there is no volume.
        return {"docker_storage_driver": "devicemapper", **wanted} if "docker_volume_size" in wanted else wanted

    def fields(self, properties: Properties, physical_name: str) -> Document:
        return super().fields({name: it for name, it in properties.items() if it != ""}, physical_name)

    def misfits(self, copy: Copy, live: Document) -> Iterable[str]:
        # Magnum keeps a name as it was given, and Heat gives it names.
        for name in super().misfits(copy, live):
            meant = copy.names.get(f"{self.properties[name].refers}:{live[self.field(name)]}")
            if meant is None or meant != copy.properties[name]:
                yield name

    async def write(self, context: Context, fields: Document) -> Document:
        await patch(context, self.collection, fields)
        return await self.read(context)

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        """A template cannot name Magnum's own default, and gets another if the nodes have a volume."""
        found = await super().describe(project, live)
        if not found or live.get("docker_storage_driver") != "overlay2":
            return found
        found = found.amended(docker_storage_driver=None)
        return found.omitting(_OTHER_DRIVER) if live.get("docker_volume_size") else found


class BayModel(ClusterTemplate):
    """The old name of a cluster template."""

    name = "OS::Magnum::BayModel"
    hidden = True
    generated = False
