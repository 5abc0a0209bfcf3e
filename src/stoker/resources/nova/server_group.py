"""OS::Nova::ServerGroup."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from stoker.cloud import SERVER_GROUPS, Cloud, Document
from stoker.model.records import Copy, Health
from stoker.model.values import is_known
from stoker.resources.adoption import own_object, require_fit
from stoker.resources.base import Attributes, Context, Observation, Properties, ResourceType
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.template.constraints import AllowedValues

_POLICIES = ("anti-affinity", "affinity", "soft-anti-affinity", "soft-affinity")
_OWNED_GROUPS = replace(SERVER_GROUPS, version="2.13")  # The first microversion that shows the project.
_RULED_GROUPS = replace(SERVER_GROUPS, version="2.64")


class ServerGroup(ResourceType):
    """Keeps servers on one host, or apart."""

    name = "OS::Nova::ServerGroup"
    service = "compute"
    properties = {
        "name": Property(Shape.STRING, "Its name; else one is generated."),
        "policies": Property(
            Shape.LIST,
            "One rule for placing its servers.",
            default=["anti-affinity"],
            constraints=(AllowedValues(_POLICIES),),
            item=Property(Shape.STRING),
        ),
        "rules": Property(
            Shape.MAP,
            "Settings of the policy.",
            fields={"max_server_per_host": Property(Shape.NUMBER, "How many may share a host, under anti-affinity.")},
        ),
    }
    attributes = {"show": Attribute("All that Nova shows.", depends=None, live=True, on_demand=True)}
    generated = True

    def unsupported(self, properties: Properties) -> Iterator[Flaw]:
        if is_known(properties["policies"]) and len(set(properties["policies"])) != 1:
            yield Flaw(("policies",), "property 'policies' must hold exactly one policy", "Nova takes no more.")

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        return (wanted.get(name) or None) == (copy.properties.get(name) or None)

    def locks(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        # Groups of the same name are created one at a time. Otherwise, after a crash, no copy could tell which of them
        # is its own.
        return [f"server-group:{properties['name']}"] if properties.get("name") else ()

    async def usage(self, cloud: Cloud, properties: Properties) -> Mapping[str, int]:
        return {"server_groups": 1}

    async def create(self, context: Context) -> str:
        properties = context.copy.properties
        if properties.get("name") and "namesakes" not in context.copy.data:
            await context.remember(namesakes=await _namesakes(context))
        policy = properties["policies"][0]
        if rules := properties.get("rules"):
            body, version = {"policy": policy, "rules": rules}, "2.64"
        else:
            body, version = {"policies": [policy]}, "2.15"
        request = {"server_group": {"name": _name(context.copy), **body}}
        reply = await context.cloud.post("compute", SERVER_GROUPS.path, request, version=version)
        return str(reply["server_group"]["id"])

    def carries_token(self, copy: Copy) -> bool:
        return False

    async def find(self, context: Context) -> Sequence[str]:
        copy = context.copy
        if copy.properties.get("name") and "namesakes" not in copy.data:
            return ()
        earlier = set(copy.data.get("namesakes", ()))
        return [group for group in await _namesakes(context) if group not in earlier and not context.peer(group)]

    async def observe(self, context: Context) -> Observation:
        if await context.cloud.read(SERVER_GROUPS, context.id):
            return Observation()
        return Observation(Health.MISSING, f"server group {context.id} no longer exists")

    async def fetch(self, context: Context, attribute: str) -> Attributes | None:
        return await context.cloud.read(SERVER_GROUPS, context.id)

    async def delete(self, context: Context) -> None:
        if context.copy.id:
            await context.cloud.delete("compute", SERVER_GROUPS.url(context.id))

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        group = await own_object(context, _OWNED_GROUPS, "project_id")
        properties = context.copy.properties
        fits = {
            "name": properties.get("name") in (None, "", group["name"]),
            "policies": group["policies"][0] in properties["policies"],
        }
        require_fit(context, (name for name, holds in fits.items() if not holds))
        return {}

    async def existing(self, project: ProjectReader) -> Sequence[Existing]:
        groups = await existing_groups(project)
        return [
            Existing(it["id"], {**it, "policies": it.get("policies") or [it["policy"]]}, it["name"]) for it in groups
        ]


async def existing_groups(project: ProjectReader) -> list[Document]:
    has_rules = await project.cloud.supports(SERVER_GROUPS.service, str(_RULED_GROUPS.version))
    return await project.own(_RULED_GROUPS if has_rules else SERVER_GROUPS)


def _name(copy: Copy) -> str:
    return copy.properties.get("name") or copy.physical_name


async def _namesakes(context: Context) -> list[str]:
    """The ids of the groups that look as this one does."""
    name, policy = _name(context.copy), context.copy.properties["policies"][0]
    groups: list[Document] = []
    # This list has no links to further pages: it is paged by offset.
    while page := await context.cloud.list(
        "compute", SERVER_GROUPS.path, "server_groups", params={"offset": len(groups)}
    ):
        if groups and page[0]["id"] == groups[0]["id"]:
            break
        groups += page
    return [group["id"] for group in groups if group["name"] == name and group["policies"] == [policy]]
