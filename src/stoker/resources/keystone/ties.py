"""Role assignments and group memberships, here called ties. Each is a URL path that is put, read and deleted."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeAlias
from urllib.parse import quote

from stoker.cloud import Cloud, NotFound
from stoker.model.values import Value
from stoker.resources.base import Context, Properties
from stoker.resources.declaring import changeable, entries, exactly_one
from stoker.resources.schema import Flaw, Property, Shape

Ties: TypeAlias = Mapping[str, Any]
"""For the path of each tie, the item of a property that asks for it."""

_UNCONFIRMED = "unsettled"
"""The key in `copy.data` of the ties that an unfinished update may have made."""

ROLES = changeable(
    Shape.LIST,
    "The roles to give, each on a project or on a domain.",
    item=Property(
        Shape.MAP,
        fields={
            "role": Property(Shape.STRING, "The role.", required=True, refers="keystone.role"),
            "project": Property(Shape.STRING, "The project that it holds in.", refers="keystone.project"),
            "domain": Property(Shape.STRING, "The domain that it holds in.", refers="keystone.domain"),
        },
    ),
)


def flaws_in_roles(properties: Properties) -> Iterator[Flaw]:
    roles = properties.get("roles")
    for index, entry in enumerate(roles if isinstance(roles, list) else ()):
        for flaw in exactly_one(entry, "project", "domain") if isinstance(entry, dict) else ():
            yield Flaw(("roles", index, *flaw.at), f"roles.{index}: {flaw.message}", flaw.hint)


def grants(kind: str, actor: Value, properties: Properties) -> Ties:
    """The roles of a user or a group, as far as they are known."""
    return {
        _path(f"{scope}s", entry[scope], f"{kind}s", actor, "roles", entry["role"]): entry
        for entry in entries(properties.get("roles"))
        for scope in ("project", "domain")
        if all(isinstance(end, str) for end in (actor, entry.get(scope), entry["role"]))
    }


def memberships(user: str, properties: Properties) -> Ties:
    return {_path("groups", group, "users", user): group for group in properties.get("groups", ())}


async def standing(cloud: Cloud, ties: Ties) -> Ties:
    found = {}
    for path, item in ties.items():
        with suppress(NotFound):
            await cloud.get("identity", path)
            found[path] = item
    return found


async def retie(context: Context, old: Iterable[str], new: Ties, spared: Collection[str] = ()) -> None:
    """Adds the copy's new ties and removes its old ones. Those that others have made stay."""
    unconfirmed = set(context.copy.data.get(_UNCONFIRMED) or ())
    if added := new.keys() - {*old, *unconfirmed}:
        await context.remember(**{_UNCONFIRMED: sorted(unconfirmed | added)})
    for path in sorted(new.keys() - (await standing(context.cloud, new)).keys()):
        await context.cloud.put("identity", path, None)
    for path in sorted({*old, *unconfirmed} - {*new, *spared}):
        with suppress(NotFound):
            await context.cloud.delete("identity", path)
    # What is new stays noted, as a crash may yet come before the update is on record.
    if unconfirmed - new.keys():
        await context.remember(**{_UNCONFIRMED: sorted((unconfirmed | added) & new.keys())})


def _path(*steps: str) -> str:
    return "".join(f"/{quote(step, safe='')}" for step in steps)
