"""OS::Neutron::Quota."""

from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from typing import Any

from stoker.cloud import Collection, Document, NotFound
from stoker.model.records import Copy, Health
from stoker.resources.base import Attributes, Context, Observation, Properties, ResourceType, StepFailed
from stoker.resources.declaring import between, changeable, claim
from stoker.resources.neutron.base import NO_SHOW
from stoker.resources.schema import Flaw, Property, Shape

_QUOTAS = Collection("network", "/quotas", "quota", "quotas")
_LIMITS = {
    "floatingip": "floating IPs",
    "network": "networks",
    "port": "ports",
    "rbac_policy": "RBAC policies",
    "router": "routers",
    "security_group": "security groups",
    "security_group_rule": "security group rules",
    "subnet": "subnets",
    "subnetpool": "subnet pools",
}


class Quota(ResourceType):
    """Limits on a project's use of Neutron. Each goes back to what it was when it is no longer given."""

    name = "OS::Neutron::Quota"
    service = "network"
    extension = "quotas"
    admin = True
    sets_quota = True
    properties = {
        "project": Property(Shape.STRING, "The project.", required=True, refers="keystone.project"),
        **{
            name: changeable(Shape.INTEGER, f"The most {noun}, or -1 for no limit.", constraints=between(-1))
            for name, noun in _LIMITS.items()
        },
    }
    attributes = {"show": NO_SHOW}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if not _limits(properties):
            yield Flaw((), "it sets no limit", f"Give one of: {', '.join(_LIMITS)}.")

    def foresee(self, wanted: Properties) -> Attributes:
        return {"show": None}

    def locks(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        return claim("network quota", properties.get("project"))

    def claims(self, properties: Properties) -> Iterable[str]:
        return [it for name in _limits(properties) for it in claim("network quota", properties.get("project"), name)]

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        return True

    async def hand_over(self, context: Context, claim: str) -> None:
        await _put_back(context, {claim.rpartition(":")[2]})

    async def hand_back(self, context: Context, claim: str) -> None:
        await _set(context, _limits(context.copy.properties, {claim.rpartition(":")[2]}))

    async def finish(self, context: Context) -> Attributes:
        await _set(context, _limits(context.copy.properties))
        return self.foresee({})

    async def observe(self, context: Context) -> Observation:
        if context.copy.external:
            raise StepFailed("a quota cannot be external: it is found only by its project")
        live = await _read(context)
        if drift := {name: live[name] for name, it in _limits(context.copy.properties).items() if live[name] != it}:
            return Observation(Health.DRIFTED, f"the quota has drifted in {', '.join(drift)}", self.foresee({}), drift)
        return Observation(attributes=self.foresee({}))

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        await _set(context, _limits(wanted, changed))
        await _put_back(context, _LIMITS.keys() - wanted.keys())
        return self.foresee({})

    async def delete(self, context: Context) -> None:
        await _put_back(context, _LIMITS.keys())

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        await context.remember(before=_limits(await _read(context, "default"), context.copy.properties.keys()))
        return self.foresee({})


def _limits(values: Mapping[str, Any], among: Set[str] = _LIMITS.keys()) -> Document:
    return {name: values[name] for name in _LIMITS if name in values and name in among}


def _path(context: Context, *more: str) -> str:
    return _QUOTAS.url(context.copy.properties["project"], *more)


async def _read(context: Context, *more: str) -> Document:
    return _QUOTAS.unwrap(await context.cloud.get("network", _path(context, *more)))


async def _set(context: Context, limits: Document) -> None:
    before = _limits(await _read(context), limits.keys())
    await context.remember(before={**before, **context.copy.data.get("before", {})})
    if limits:
        await context.cloud.put("network", _path(context), _QUOTAS.wrap(limits))


async def _put_back(context: Context, names: Set[str]) -> None:
    """Lets go of those among these limits that the copy has set."""
    before = context.copy.data.get("before", {})
    if not (limits := _limits(before, names)):
        return
    if {**await _read(context), **limits} == await _read(context, "default"):
        # The project then follows the defaults, as they change.
        with suppress(NotFound):
            await context.cloud.delete("network", _path(context))
    else:
        # It may by now use more than it was allowed before.
        force = {"force": True} if await context.cloud.offers("network", "quota-check-limit-default") else {}
        await context.cloud.put("network", _path(context), _QUOTAS.wrap({**limits, **force}))
    await context.remember(before=_limits(before, before.keys() - names))
