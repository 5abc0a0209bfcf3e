"""An administrator's login, made to read the cloud as a user of another project would.

The services give an administrator any object by its id. But a list has every project's objects, or only the
administrator's own, and a key pair is looked for among the caller's.
"""

from collections.abc import Set
from http import HTTPStatus
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud.client import version_numbers
from stoker.cloud.collections import KEYPAIRS
from stoker.cloud.errors import CloudError, UnknownName
from stoker.cloud.services import service_of
from stoker.cloud.transport import Account, Reply, Request, Transport

_READABLE = ("orchestration", "compute", "network", "block-storage", "image", "identity", "load-balancer")
"""Any other service might answer for the administrator's own project, and a live object would pass for lost."""
_OWN_LISTS = ("/servers", "/volumes", "/snapshots", "/backups")
"""Those of Nova and Cinder that have only the caller's project, unless they are asked for more."""
_SHOW_EVERYTHING = ("network", "image", "load-balancer")
_LEFT_TO_MEMBERS = "so a member must import this stack"
_NAMES_A_USER = "2.10"


class OnBehalf(Struct, frozen=True):
    transport: Transport
    project: str
    owner: str
    """The id of the user whose key pairs count. Empty if there is no such user."""
    shared: Set[str]
    """The ids of what Neutron shares with the project."""

    async def account(self) -> Account:
        return self.project, (await self.transport.account())[1]

    async def user(self) -> str:
        return self.owner

    async def send(self, request: Request) -> Reply:
        service, params = request.service, request.params or {}
        is_foreign = self.project != (await self.transport.account())[0]
        if is_foreign and service not in _READABLE:
            raise CloudError(f"{service_of(service).title} is not read for another project, {_LEFT_TO_MEMBERS}")
        if is_foreign and service == "compute" and params.get("user_id", self.owner) != self.owner:
            raise CloudError(f"the key pair is not its owner's, {_LEFT_TO_MEMBERS}")
        reply = await self.transport.send(self._scoped(request))
        if service not in _SHOW_EVERYTHING or reply.status != HTTPStatus.OK or not isinstance(reply.body, dict):
            return reply
        if "name" in params or (is_foreign and "id" in params):
            return replace(reply, body={key: self._visible(it) for key, it in reply.body.items()})
        # A stack may name any id, and its project must not come to see what only an administrator can.
        shown = (it for it in (reply.body, *reply.body.values()) if isinstance(it, dict) and "id" in it)
        if is_foreign and (other := next((it for it in shown if not self._is_visible(it)), None)):
            raise CloudError(f"{other['id']} belongs to another project, {_LEFT_TO_MEMBERS}")
        return reply

    def _scoped(self, request: Request) -> Request:
        service, path, params = request.service, request.path, dict(request.params or {})
        if service == "compute" and path.startswith(KEYPAIRS.path) and "user_id" not in params:
            if not self.owner:
                raise UnknownName(f"Keystone has no one user with the owner's name, {_LEFT_TO_MEMBERS}", "")
            version = max(request.version or _NAMES_A_USER, _NAMES_A_USER, key=version_numbers)
            return replace(request, params={**params, "user_id": self.owner}, version=version)
        if service in ("compute", "block-storage") and path.removesuffix("/detail") in _OWN_LISTS:
            return replace(request, params={**params, "all_tenants": "1", "project_id": self.project})
        return request

    def _visible(self, listed: Any) -> Any:
        return [it for it in listed if self._is_visible(it)] if isinstance(listed, list) else listed

    def _is_visible(self, found: dict[str, Any]) -> bool:
        if found.get("project_id", found.get("owner")) in (self.project, "", None):
            return True
        is_shared = found["id"] in self.shared or ("cidr" in found and found.get("network_id") in self.shared)
        return is_shared or bool(found.get("shared")) or found.get("visibility", "private") != "private"

    def __getattr__(self, name: str) -> Any:
        return getattr(self.transport, name)
