"""OS::Glance::WebImage."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

from msgspec.structs import replace

from stoker.cloud import IMAGES, Cloud, Document, Params
from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.model.values import Value, is_known
from stoker.resources.adoption import own_object
from stoker.resources.base import Attributes, Context, Observation, Peers, Properties
from stoker.resources.declaring import TEXT, between, changeable, is_set, one_of
from stoker.resources.glance import calls
from stoker.resources.rest import RestType
from stoker.resources.schema import Flaw, Property, Shape, Update
from stoker.resources.specs import as_texts
from stoker.resources.tokens import Carrier, without_tokens
from stoker.template.constraints import AllowedPattern

_AMAZON = ("ami", "ari", "aki")
_DISK_FORMATS = one_of(*_AMAZON, "vhd", "vhdx", "vmdk", "raw", "qcow2", "vdi", "iso", "ploop")
_CONTAINER_FORMATS = one_of(*_AMAZON, "bare", "ovf", "ova", "docker")
_AN_ID = (AllowedPattern("[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"),)
_EMPTY: Mapping[str, Value] = {"tags": [], "os_hidden": False}
_OPTIONAL = ("architecture", "os_distro", "os_version", "kernel_id", "ramdisk_id")
_NOT_TEXT = ("os_hidden", "protected", "min_disk", "min_ram")
_KEYS = "property_keys"
"""Noted before they are set, so that the next update can take them off even if this one is cut short."""


class WebImage(RestType):
    """An image that Glance downloads."""

    name = "OS::Glance::WebImage"
    collection = IMAGES
    lookup = "glance.image"
    properties = {
        "location": Property(Shape.STRING, "The URL of its data.", required=True),
        "disk_format": Property(Shape.STRING, "The format of its disk.", required=True, constraints=_DISK_FORMATS),
        "container_format": Property(Shape.STRING, "What wraps that.", required=True, constraints=_CONTAINER_FORMATS),
        "name": Property(Shape.STRING, "Its name. One is made up if this is left out."),
        "id": Property(Shape.STRING, "Its id. Glance takes each only once."),
        "min_disk": Property(Shape.INTEGER, "The GiB of disk that it needs.", default=0, constraints=between(0)),
        "min_ram": Property(Shape.INTEGER, "The MiB of memory that it needs.", default=0, constraints=between(0)),
        "protected": changeable(Shape.BOOLEAN, "Whether Glance refuses to delete it.", default=False),
        "active": changeable(Shape.BOOLEAN, "Whether its data may be read.", default=True),
        "visibility": changeable(
            Shape.STRING,
            "Who sees it.",
            default="private",
            constraints=one_of("public", "private", "community", "shared"),
        ),
        "members": changeable(Shape.LIST, "The ids of the projects that it is shared with.", item=TEXT),
        "owner": changeable(Shape.STRING, "The id of its project, for an admin."),
        "tags": changeable(Shape.LIST, "Labels to find it by."),
        "architecture": changeable(Shape.STRING, "The processor that it runs on."),
        "os_distro": changeable(Shape.STRING, "Its operating system."),
        "os_version": changeable(Shape.STRING, "The version of that."),
        "kernel_id": changeable(Shape.STRING, "The image of its kernel.", constraints=_AN_ID),
        "ramdisk_id": changeable(Shape.STRING, "The image of its ramdisk.", constraints=_AN_ID),
        "extra_properties": changeable(Shape.MAP, "Any other properties.", default={}),
    }
    # It is protected last, so that an image which never got its data can be deleted.
    unsent = {"location", "active", "members", "extra_properties", "protected", "tags"}
    carrier = Carrier.TAG

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        container, disk = properties["container_format"], properties["disk_format"]
        if container in _AMAZON and is_known(disk) and disk != container:
            yield Flaw(("disk_format",), f"the container format {container} needs the disk format {container}")
        if (
            is_set(properties, "members")
            and is_known(properties["visibility"])
            and properties["visibility"] != "shared"
        ):
            yield Flaw(("members",), "only a shared image can have 'members'", "Set visibility to shared.")

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        return {name: value for name, value in wanted.items() if value != "" or name not in ("name", "id", "owner")}

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        update, disruption = super().rule(name, wanted, copy)
        id_is_spent = update is Update.REPLACE and copy.ready and wanted.get("id") == copy.id
        return Update.REFUSE if id_is_spent else update, disruption

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        return (name == "id" and wanted.get("id") == copy.id) or super().same(name, wanted, copy)

    def foresee_reference(self, wanted: Properties) -> Value:
        given = wanted.get("id")
        return given if given and is_known(given) else None

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        wanted, shown = context.copy.properties, without_tokens(live)
        unmet = _unmet(_settings(wanted), shown)
        extra = {key: shown.get(key) for key in unmet if key in wanted["extra_properties"]}
        drift = {name: shown.get(name) for name in unmet if name not in extra}
        if wanted["active"] != (live["status"] == "active"):
            drift["active"] = not wanted["active"]
        if set(wanted.get("members", live["members"])) != set(live["members"]):
            drift["members"] = live["members"]
        return drift | ({"extra_properties": extra} if extra else {})

    async def complete(self, context: Context, live: Document) -> Document:
        return {**live, "members": [] if context.copy.external else await calls.members(context, live)}

    async def listed(self, context: Context, params: Params) -> list[Document]:
        # Glance's filter has another name than its field.
        return await super().listed(context, {"tag": params["tags"], "visibility": "all"})

    async def finish(self, context: Context) -> Attributes:
        wanted = context.copy.properties
        await calls.download(context, await self.read(context), wanted["location"])
        return await self.update(context, wanted, wanted.keys())

    async def observe(self, context: Context) -> Observation:
        seen = await super().observe(context)
        # One that was never complete can still be imported, which keeps an id that the template gives it.
        empty = ("queued", "killed") if context.copy.ready else ("killed",)
        if seen.health is not Health.MISSING and (status := seen.attributes["show"]["status"]) in empty:
            return replace(seen, health=Health.BROKEN, detail=f"the image is {status}, and has no data", drift={})
        return seen

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        copy, live = context.copy, await self.read(context)
        if "members" in changed and wanted["visibility"] != "shared":  # Afterwards they would be out of reach.
            await calls.set_members(context, live, ())
        settings = _settings(wanted)
        ours = {*_settings(copy.properties), *copy.data.get(_KEYS, ()), *settings}
        await context.remember(**{_KEYS: sorted(ours)})
        stale = (ours & live.keys()) - settings.keys()
        emptied = {key: empty for key, empty in _EMPTY.items() if key in stale}
        removed = stale - {*emptied, *_NOT_TEXT, "owner", "name"}
        live = await calls.patch(context, _unmet(settings | emptied, without_tokens(live)), removed) or live
        if "members" in changed:
            await calls.set_members(context, live, wanted.get("members", ()))
        if wanted["active"] != (live["status"] == "active"):
            await calls.set_active(context, wanted["active"])
            live = await self.read(context)
        return self.read_attributes(copy, await self.complete(context, live))

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        await own_object(context, IMAGES, "owner", context.copy.properties.get("owner"))
        return await super().adopt(context, notes)


def _settings(wanted: Properties) -> Document:
    """The fields of the image that can change."""
    own = {name: wanted[name] for name in (*_OPTIONAL, "protected", "visibility", "owner") if name in wanted}
    tags = {"tags": sorted(set(map(str, wanted["tags"])))} if "tags" in wanted else {}
    extra = wanted["extra_properties"]
    return {**own, **tags, **as_texts(extra), **{key: extra[key] for key in _NOT_TEXT if key in extra}}


def _unmet(settings: Document, shown: Document) -> Document:
    held = {**shown, "tags": sorted(shown["tags"])}
    return {key: value for key, value in settings.items() if held.get(key) != value}
