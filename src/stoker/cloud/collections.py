"""Where each kind of cloud object lives."""

from dataclasses import KW_ONLY, dataclass
from urllib.parse import quote

from stoker.cloud.errors import NotFound


@dataclass(frozen=True, slots=True)
class Collection:
    service: str
    path: str
    singular: str
    """The key that one object is wrapped in. Glance uses none."""
    plural: str
    version: str | None = None
    _: KW_ONLY
    detail: bool = False
    """Its plain list gives only names; whole objects are under `/detail`."""

    @property
    def noun(self) -> str:
        return (self.singular or self.plural.removesuffix("s")).replace("_", " ")

    @property
    def listing(self) -> str:
        """The path that lists whole objects."""
        return f"{self.path}/detail" if self.detail else self.path

    def url(self, physical_id: str, *more: str) -> str:
        """The path of one object, or of something under it."""
        segments = (physical_id, *more)
        for segment in segments:
            # However these are quoted, a client or a server would read them as steps to another object.
            if segment in ("", ".", "..") or "/" in segment:
                raise NotFound(f"no {self.noun} has '{segment}' in its address", 404)
        return "/".join([self.path, *(quote(segment, safe="") for segment in segments)])


SERVERS = Collection("compute", "/servers", "server", "servers", detail=True)
SERVER_GROUPS = Collection("compute", "/os-server-groups", "server_group", "server_groups")
FLAVORS = Collection("compute", "/flavors", "flavor", "flavors", detail=True)
KEYPAIRS = Collection("compute", "/os-keypairs", "keypair", "keypairs")

NETWORKS = Collection("network", "/networks", "network", "networks")
SUBNETS = Collection("network", "/subnets", "subnet", "subnets")
PORTS = Collection("network", "/ports", "port", "ports")
ROUTERS = Collection("network", "/routers", "router", "routers")
FLOATING_IPS = Collection("network", "/floatingips", "floatingip", "floatingips")
SECURITY_GROUPS = Collection("network", "/security-groups", "security_group", "security_groups")
SECURITY_GROUP_RULES = Collection("network", "/security-group-rules", "security_group_rule", "security_group_rules")

VOLUMES = Collection("block-storage", "/volumes", "volume", "volumes", detail=True)
SNAPSHOTS = Collection("block-storage", "/snapshots", "snapshot", "snapshots", detail=True)
BACKUPS = Collection("block-storage", "/backups", "backup", "backups", detail=True)
VOLUME_TYPES = Collection("block-storage", "/types", "volume_type", "volume_types")

IMAGES = Collection("image", "/images", "", "images")
