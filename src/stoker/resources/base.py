"""What every resource type has: a declaration, and the methods that create, observe, update and delete its object.

`roles.py` has what only some types need. `rest.py` implements these methods for one object in a REST collection.

A type keeps no state: retries, storage, events and recovery are the engine's. The properties that its methods get
are plain JSON. Defaults are filled in, values are coerced, old spellings are translated, and names are resolved to
ids; a property that is not set is absent. A plan calls the synchronous methods too, and there any part of the wanted
properties may be an `Unknown`.
"""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from stoker.model.changes import Disruption
from stoker.model.records import Copy, Health
from stoker.resources import roles
from stoker.resources.context import Attributes, Context, NoHost, Outraced, Peers, Properties, StepFailed
from stoker.resources.schema import Attribute, Flaw, Property

__all__ = [
    "DEADLINE",
    "METADATA",
    "UNDER_WAY",
    "Attributes",
    "Context",
    "NoHost",
    "Observation",
    "Outraced",
    "Peers",
    "Properties",
    "ResourceType",
    "StepFailed",
]

METADATA = "(metadata)"
"""Stands among the changed properties for the resource's metadata. `update` gets it only if an attribute uses it."""

DEADLINE = "deadline"
"""A key of `copy.data`: when a wait ends. It survives a crash. The engine clears it if the step fails or is stopped."""

UNDER_WAY = "under_way"
"""A key of `copy.data`: what a step has started and must not start twice. It is cleared when the step completes."""


class LeftToParent(StepFailed):
    """A delete has failed, but that of the object's parent follows, and takes the object along."""


class Observation(Struct, frozen=True):
    """What `observe` found."""

    health: Health = Health.HEALTHY
    detail: str = ""
    """One plain line, without the resource's path."""
    attributes: Attributes = {}
    drift: Mapping[str, Any] = {}
    """The live value of each drifted property. A key such as `status` need not be a property."""
    stuck: Mapping[str, Any] = {}
    """The live value of each drifted property that a heal leaves: no update can set it back, or it is not declared."""
    restorable: bool = False
    """The object is missing, but an update of its `drift` brings it back with its id and its data."""

    @property
    def is_gone(self) -> bool:
        return self.health is Health.MISSING and not self.restorable

    def with_drift(self, drift: Mapping[str, Any], detail: str) -> "Observation":
        return replace(self._drifted(detail), drift={**self.drift, **drift}) if drift else self

    def with_stuck(self, stuck: Mapping[str, Any], detail: str = "") -> "Observation":
        detail = detail or f"changed for good: {', '.join(stuck)}"
        return replace(self._drifted(detail), stuck={**self.stuck, **stuck}) if stuck else self

    def _drifted(self, detail: str) -> "Observation":
        return replace(self, health=Health.DRIFTED, detail="; ".join(filter(None, [self.detail, detail])))


class ResourceType(
    roles.Checking,
    roles.Comparing,
    roles.Values,
    roles.Ordering,
    roles.Claims,
    roles.Losses,
    roles.Quotas,
    roles.GuestSoftware,
    roles.Suspension,
    roles.Snapshots,
    roles.Generating,
):
    """Every role has defaults that suit a plain type, so a subclass can begin with only what is written here."""

    name: ClassVar[str]
    properties: ClassVar[Mapping[str, Property]] = {}
    attributes: ClassVar[Mapping[str, Attribute]] = {}
    free_form: ClassVar[bool] = False
    """It takes any property, and gives null for any attribute."""
    keeps_texts: ClassVar[bool] = False
    """For a type with no service: it makes no new text of those that it is given, so a shared one costs it nothing."""
    service: ClassVar[str | None] = None
    """Its service's type in the catalog. None if it makes nothing in the cloud."""
    extension: ClassVar[str] = ""
    """The alias of the extension that its service must offer."""
    microversion: ClassVar[str] = ""
    """The oldest microversion of its service that it can work with."""
    lookup: ClassVar[str | None] = None
    """The kind of look-up, such as `neutron.network`, that finds it by its `name` property."""
    adoptable: ClassVar[bool] = True
    """If not, adopting a stack creates a new object for it."""
    admin: ClassVar[bool] = False
    """Heat's default policy allows it only to administrators."""
    tried: ClassVar[bool] = True
    """If not, it has never run on a real service."""
    hidden: ClassVar[bool] = False
    """It works, but Heat's API does not list it."""
    caveat: ClassVar[str] = ""
    """A warning for whoever uses it."""

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        """Faults that involve more than one property. Names are not resolved yet."""
        return ()

    # A crash may interrupt any method below, so all but `create` must be safe to repeat.

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        """The first `copy.data`, which is committed before `create` runs.

        It is for random values, or for the ids of objects that exist already and that `find` must not return.
        """
        return {}

    async def create(self, context: Context) -> str:
        """Asks the cloud for the object, and returns its id.

        The request should carry `copy.key` as a token. If the reply is lost, the engine calls `find`, and calls this
        again only if that finds nothing.
        """
        return context.copy.physical_name

    async def find(self, context: Context) -> Sequence[str]:
        """The ids of the objects that an unanswered `create` made."""
        return ()

    def carries_token(self, copy: Copy) -> bool:
        """Whether `find` searches by the token. If so, an object that it finds, however late, is surely this copy's."""
        return not self.attachment

    async def finish(self, context: Context) -> Attributes:
        """Waits until the new object is ready, and makes any calls that need its id."""
        return self.foresee(context.copy.properties)

    async def observe(self, context: Context) -> Observation:
        """Reads the object, and changes nothing. An external copy has an id but no properties."""
        return Observation(attributes=context.copy.attributes)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        """Gives the properties in `changed` their `wanted` values, whatever values the object has now."""
        return self.foresee(wanted)

    async def delete(self, context: Context) -> None:
        """Deletes the object, and waits until it is gone. It may be gone already, and `copy.id` may be None."""

    async def delete_remains(self, context: Context) -> None:
        """Runs in place of `delete` for an object that is confirmed to be gone. It must not risk any data."""
        if self.loss_of(context.copy) is not Disruption.DATA_LOSS:
            await self.delete(context)

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        """Takes over the existing object that has the copy's id, and writes nothing to the cloud.

        It leaves in `copy.data` what a create would have. `notes` is a user's `resource_data`: from Heat, from an
        export of `copy.data`, or typed by hand. Nothing in it can be relied on, not even its shape.
        """
        if (expected := self.foresee_reference(context.copy.properties)) not in (None, context.id):
            raise StepFailed(f"by its properties its id must be '{expected}', not '{context.id}'")
        if self.service:
            seen = await self.observe(context)
            if seen.health in (Health.MISSING, Health.UNKNOWN):
                raise StepFailed(seen.detail)
            return seen.attributes
        # The user must supply the random values that a create would generate, because others already use the old ones.
        for name, generated in (await self.prepare(context)).items():
            if not notes.get(name) or not isinstance(notes[name], type(generated)):
                raise StepFailed(f"its resource_data has no usable '{name}'")
            await context.remember(**{name: notes[name]})
        return await self.finish(context)
