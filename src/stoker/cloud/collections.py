"""Where each kind of cloud object lives."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud.errors import NotFound

_PARENT = re.compile(r"\{(\w+)\}")


class _Route(Struct, frozen=True):
    service: str
    path: str
    """`{name}` stands for the id of the object that the collection lies under."""
    singular: str
    """The key that one object is wrapped in, if it is."""
    plural: str
    """The key of a list, if that is not bare."""
    version: str | None = None


class Collection(_Route, frozen=True, kw_only=True):
    detail: bool = False
    """Its plain list gives only names; whole objects are under `/detail`."""
    id: str = "id"
    """The field that has an object's id."""
    addressed: bool = False
    """An id is a whole URL. Only its last step is used, so no call goes to a host that a template names."""
    called: str = ""
    """The noun, where the keys do not give it."""

    @property
    def noun(self) -> str:
        return (self.called or self.singular or self.plural.removesuffix("s")).replace("_", " ")

    @property
    def listing(self) -> str:
        """The path that lists whole objects."""
        return f"{self.path}/detail" if self.detail else self.path

    @property
    def parents(self) -> list[str]:
        return _PARENT.findall(self.path)

    def under(self, ids: Mapping[str, Any]) -> "Collection":
        """The part of the collection that lies under these objects."""
        return replace(self, path=_PARENT.sub(lambda found: self._step(ids[found[1]]), self.path))

    def url(self, physical_id: str, *more: str) -> str:
        """The path of one object, or of something under it."""
        own = physical_id.rstrip("/").rpartition("/")[2] if self.addressed else physical_id
        return "/".join([self.path, *map(self._step, (own, *more))])

    def wrap(self, fields: Any) -> Any:
        return {self.singular: fields} if self.singular else fields

    def unwrap(self, body: Any) -> dict[str, Any]:
        document: dict[str, Any] = body[self.singular] if self.singular else body
        return document

    def _step(self, segment: str) -> str:
        # However these are quoted, a client or a server would read them as steps to another object.
        if segment in ("", ".", "..") or "/" in segment:
            raise NotFound(f"no {self.noun} has '{segment}' in its address", 404)
        return quote(segment, safe="")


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
