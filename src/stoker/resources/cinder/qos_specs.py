"""OS::Cinder::QoSSpecs."""

from collections.abc import Iterable, Set
from typing import Any

from stoker.cloud import LOOKUPS, Cloud, Document
from stoker.model.records import Copy
from stoker.resources.base import Context, Peers, Properties
from stoker.resources.declaring import changeable
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.schema import Flaw, Property, Shape
from stoker.resources.specs import CatalogEntry, as_texts, unmet

QOS_SPECS = LOOKUPS["cinder.qos_specs"].collection
_DEFAULTS = {"consumer": "back-end"}
"""Cinder takes this as a spec, and shows it beside them."""


class QoSSpecs(CatalogEntry):
    """Limits on the speed of volumes."""

    name = "OS::Cinder::QoSSpecs"
    collection = QOS_SPECS
    lookup = "cinder.qos_specs"
    properties = {
        "name": Property(Shape.STRING, "Its name. One is made up if this is left out."),
        "specs": changeable(Shape.MAP, "The limits, and their consumer.", required=True),
    }
    apart = {"specs"}

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        if isinstance(specs := properties["specs"], dict) and "name" in specs:
            yield Flaw(("specs", "name"), "a spec cannot be called 'name'", "Cinder would take it for the name.")

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        return {name: value for name, value in wanted.items() if value != ""}

    def creation(self, copy: Copy) -> Document:
        return {**super().creation(copy), **as_texts(copy.properties["specs"])}

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        return {} if _held(live) == _asked(context.copy.properties) else {"specs": _held(live)}

    async def arrange(self, context: Context, live: Document, wanted: Properties, changed: Set[str]) -> Document:
        held, asked = _held(live), _asked(wanted)
        if held == asked:
            return live
        if missing := unmet(asked, held):
            await context.cloud.put(QOS_SPECS.service, QOS_SPECS.url(context.id), QOS_SPECS.wrap(missing))
        if extra := sorted(held.keys() - asked.keys()):
            await context.cloud.put(QOS_SPECS.service, QOS_SPECS.url(context.id, "delete_keys"), {"keys": extra})
        return await self.read(context)

    async def delete(self, context: Context) -> None:
        if context.copy.id:  # This takes it off its volume types too.
            await context.cloud.delete(QOS_SPECS.service, QOS_SPECS.url(context.id), params={"force": "true"})

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        specs = {key: value for key, value in _held(live).items() if _DEFAULTS.get(key) != value}
        return await super().describe(project, {**live, "specs": specs})


def _asked(wanted: Properties) -> Document:
    return {**_DEFAULTS, **as_texts(wanted["specs"])}


def _held(live: Document) -> Document:
    return {**live["specs"], "consumer": live["consumer"]}
