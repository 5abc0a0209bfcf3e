"""How an import reads a stack's project: as an administrator, on its owner's behalf."""

from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from stoker.cloud import Cloud, CloudError, Document, Transport, UnknownName
from stoker.cloud.on_behalf import OnBehalf
from stoker.cloud.once import Once
from stoker.model.clock import Clock


class Tenants:
    def __init__(self, transport: Transport, clock: Clock) -> None:
        self._transport = transport
        self._clock = clock
        self.own = Cloud(transport, clock)
        self._shared: Once[set[str]] = Once()

    async def is_admin(self, listed: Sequence[Document]) -> bool:
        """Heat's list names the projects only to an administrator. If that is empty, Keystone must tell."""
        if listed:
            return "project" in listed[0]
        with suppress(CloudError):
            return await self.own.get("identity", "/projects", params={"name": "any"}) is not None
        return False

    async def cloud_of(self, project: str, owner: str) -> Cloud:
        """`owner` is a user's name, which is all that Heat tells."""
        shared = await self._shared.get(project, lambda: self._shared_with(project))
        acting = OnBehalf(self._transport, project, await self._id_of(owner, project), shared)
        return Cloud(cast(Transport, acting), self._clock)

    async def _id_of(self, owner: str, project: str) -> str:
        """Where several domains have a user of that name, it is the one with a role in the project."""
        if not owner:
            return ""
        with suppress(UnknownName):
            return await self.own.resolve("keystone.user", owner)
        params = {"scope.project.id": project, "effective": "true", "include_names": "true"}
        roles = await self.own.list("identity", "/role_assignments", "role_assignments", params=params)
        ids = {it["user"]["id"] for it in roles if it.get("user", {}).get("name") == owner}
        return ids.pop() if len(ids) == 1 else ""

    async def _shared_with(self, project: str) -> set[str]:
        if not await self.own.endpoint("network"):
            return set()
        params = {"target_tenant": [project, "*"]}
        policies = await self.own.list("network", "/rbac-policies", "rbac_policies", params=params)
        return {it["object_id"] for it in policies}


async def is_owner(cloud: Cloud, owner: str) -> bool:
    """Whether the calls are made as the user of this name."""
    with suppress(CloudError):
        if user := await cloud.user():
            return bool((await cloud.get("identity", f"/users/{user}"))["user"]["name"] == owner)
    return False
