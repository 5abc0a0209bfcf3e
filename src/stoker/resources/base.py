"""What a resource type is: a declaration and a few small methods.

Retries, storage, events and recovery live in the engine. A type is stateless. The properties that its methods get
are plain JSON, after defaults, coercion, old spellings and name-to-id; one that is not set is absent. The
synchronous methods also run in a plan, where an `Unknown` may stand anywhere in the wanted properties.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from enum import Enum, auto
from random import Random
from typing import Any, ClassVar, Protocol, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud import Cloud
from stoker.model.changes import Disruption
from stoker.model.clock import Clock
from stoker.model.guests import Config
from stoker.model.limits import Limits
from stoker.model.records import Copy, Health
from stoker.model.values import Value, identical
from stoker.resources.guest_protocol import Guests
from stoker.resources.schema import Attribute, Flaw, Property, Update
from stoker.template import Budget

Properties: TypeAlias = Mapping[str, Value]
Attributes: TypeAlias = Mapping[str, Any]

METADATA = "(metadata)"
"""What an edit of a resource's own metadata changes. `update` is told only if an attribute depends on it."""

DEADLINE = "deadline"
"""The note of when a wait ends. It outlasts a crash, but not a step that fails or is stopped."""

UNDER_WAY = "under_way"
"""The note of what a step has set going, which must not be done twice. It goes when a step completes."""

FRESH_SIGNALS = "(signals)"
"""What a heal changes about a wait condition, and the note that says `since` when, and their `count`."""


class Peers(Protocol):
    def __call__(self, value: Value) -> tuple[str, Properties] | None:
        """The type and wanted properties of the tree's resource that has this id, or that this unknown comes from."""

    def record(self, value: Value) -> Copy | None:
        """The tree's copy that has this id."""

    def config(self, value: Value) -> Properties | None:
        """The properties of the software config with this id, in the tree or elsewhere in the project."""


class Callback(Enum):
    """Whether a step gives a guest, or anybody, an address at which to call Stoker."""

    NONE = auto()
    WANTED = auto()
    """With no public URL, it goes without."""
    WEBHOOK = auto()
    """Likewise, and a call has the server act with no caller's token."""
    NEEDED = auto()
    """It waits for the call, or is of no use without the address."""


class StepFailed(Exception):
    """The step cannot succeed. The text is shown after the leaf's path."""

    in_heat = ""
    """Heat's name for the failure, if its clients match on one."""


class NoHost(StepFailed):
    """The cloud found no host for a server."""


class Outraced(StepFailed):
    """Other servers took the hosts that the cloud had chosen for this one, or its port. Another try may succeed."""


class Observation(Struct, frozen=True):
    health: Health = Health.HEALTHY
    detail: str = ""
    """One plain line, without the path."""
    attributes: Attributes = {}
    drift: Mapping[str, Any] = {}
    """What was found in place of each drifted property. A key such as `status` need not be a property."""
    stuck: Mapping[str, Any] = {}
    """Likewise, where no update could mend it."""
    restorable: bool = False
    """It is missing, but an update of its `drift` brings it back with its id and its data."""

    @property
    def is_gone(self) -> bool:
        return self.health is Health.MISSING and not self.restorable

    def with_stuck(self, stuck: Mapping[str, Any]) -> "Observation":
        if not stuck:
            return self
        detail = "; ".join(filter(None, [self.detail, f"changed for good: {', '.join(stuck)}"]))
        return replace(self, health=Health.DRIFTED, detail=detail, stuck=stuck)


class Part(Struct, frozen=True):
    """An object that the cloud deletes along with another."""

    noun: str
    id: str
    within: str = ""
    """The id of a third object that it belongs to, as a rule does to its own group."""
    token: str = ""
    """The key of the copy that made it, if it shows one."""

    def __str__(self) -> str:
        return f"the {self.noun} {self.id}"


class Context(Protocol):
    """What a type may use while it works on one copy."""

    @property
    def cloud(self) -> Cloud: ...

    @property
    def clock(self) -> Clock: ...

    @property
    def random(self) -> Random: ...

    @property
    def limits(self) -> Limits: ...

    @property
    def budget(self) -> Budget:
        """For a text that it puts together from other records. The whole operation shares it."""

    @property
    def copy(self) -> Copy:
        """The record as it stands. During an update it has the old properties, and the new metadata."""

    @property
    def guests(self) -> Guests:
        """Only in a step: not for `observe`, `fetch` or a vet."""

    @property
    def id(self) -> str:
        """The physical id, which `create` has returned."""

    async def remember(self, **notes: Any) -> None:
        """Adds to `copy.data`, and returns when that is committed: call it before the write that needs it."""

    def peer(self, physical_id: str) -> Copy | None:
        """The tree's copy that has this id."""

    def is_kept(self, physical_id: str) -> bool:
        """Whether the tree still wants this object, so that a delete must not take it along."""


class ResourceType:
    name: ClassVar[str]
    properties: ClassVar[Mapping[str, Property]] = {}
    attributes: ClassVar[Mapping[str, Attribute]] = {}
    free_form: ClassVar[bool] = False
    """It takes any property, and gives null for any attribute."""
    service: ClassVar[str | None] = None
    """None for a type that lives in the store alone."""
    extension: ClassVar[str] = ""
    """The alias of the extension that its service must offer."""
    lookup: ClassVar[str | None] = None
    """The kind of look-up, such as `neutron.network`, that finds it by its `name` property."""
    loss: ClassVar[Disruption] = Disruption.NONE
    """What a workload suffers when a copy is replaced or deleted."""
    replace_if_broken: ClassVar[bool | None] = None
    """Whether a heal replaces an object in an error state without a mark. By default, only if it holds no data."""
    metadata_update: ClassVar[Update] = Update.IN_PLACE
    """How a change to the resource's own metadata is made."""
    attachment: ClassVar[bool] = False
    """It only joins two other objects, and goes before either."""
    pinned: ClassVar[bool] = False
    """The cloud will not delete it before whatever waited for it, even if that never named it."""
    adoptable: ClassVar[bool] = True
    """If not, an adopt makes a new one."""
    deploys: ClassVar[bool] = False
    """Its id is that of a deployment, which its signals answer."""
    snapshots: ClassVar[bool] = False
    """`delete` obeys the deletion policy `Snapshot`."""
    sets_quota: ClassVar[bool] = False
    """It may change the limits that its service reports now."""
    admin: ClassVar[bool] = False
    """Heat's policy keeps it for administrators."""
    tried: ClassVar[bool] = True
    """If not, it has never run on a real service."""
    hidden: ClassVar[bool] = False
    """It works, but Heat's API does not list it."""
    caveat: ClassVar[str] = ""
    """A warning for whoever uses it."""

    # Meaning

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        """Faults that involve more than one property. Names are not resolved yet."""
        return ()

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        """Valid settings that Stoker cannot carry out. They pass validation, and are refused by a plan."""
        return ()

    def referring(self, properties: Properties) -> Mapping[str, Property]:
        """The declarations by which names are resolved, where one property says what another refers to."""
        return self.properties

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        """The wanted properties in the form that is compared and recorded, once names are resolved.

        This runs for every resource of every plan, so it may read the cloud only for what differs from `copy`.
        """
        return wanted

    def vet(self, wanted: Properties, metadata: Value, copy: Copy | None, peers: Peers) -> None:
        """Raises `StepFailed`, in a plan, if the cloud would refuse the whole. It runs as often as `settle`."""

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        """Whether the copy already has what this property asks for."""
        return identical(wanted.get(name), copy.properties.get(name))

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        """How a change to this property is made; the worst case, if that hangs on an unknown."""
        declared = self.properties[name]
        return declared.update, declared.disruption

    def borrows(self, properties: Properties) -> str | None:
        """A service that only these properties have it call. A plan refuses them if the cloud lacks it."""
        return None

    def always_replaced(self, wanted: Properties) -> str:
        """Why every update replaces it, if that is so."""
        return ""

    def always_written(self, wanted: Properties) -> tuple[str, ...]:
        """The properties that every update writes, changed or not."""
        return ()

    def attribute(self, name: str, properties: Properties) -> Attribute | None:
        """Its declaration, for a type whose properties may add to `attributes`."""
        return self.attributes.get(name)

    def uses(self, properties: Properties, metadata: Value, peers: Peers) -> Iterable[str]:
        """The ids of the objects that it refers to, besides those in properties that declare so."""
        return ()

    def reference(self, copy: Copy) -> Value:
        """What `get_resource` gives."""
        return copy.id

    def foresee_reference(self, wanted: Properties) -> Value:
        """What `get_resource` will give for a new copy, or None if that is a new id."""
        return None

    def foresee(self, wanted: Properties) -> Attributes:
        """The attributes that follow from the properties alone. They must turn out exactly so."""
        return {}

    async def usage(self, cloud: Cloud, properties: Properties) -> Mapping[str, int]:
        """The least that a copy takes of the project's quotas, by their names in `cloud/quotas.py`."""
        return {}

    async def frees(self, cloud: Cloud, properties: Properties) -> Mapping[str, int]:
        """What its delete gives back of that."""
        return await self.usage(cloud, properties)

    # Order

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        """Facts that hold once this resource is made."""
        return ()

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        """Facts that this resource needs. It waits for every resource of the tree that provides one."""
        return ()

    def turns(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        """The ids of the objects that a step on this copy must have to itself."""
        return ()

    # Guests

    def callback(self, properties: Properties, verb: str) -> Callback:
        return Callback.NONE

    def is_an_address(self, properties: Properties) -> bool:
        """Whether it is no more than the address and credential in its attributes, which only their issuer can make."""
        is_called = self.callback(properties, "CREATE") is not Callback.NONE
        return not self.adoptable or (is_called and not self.service and not self.deploys)

    def waits_through(self, properties: Properties, verb: str) -> Value:
        """The id of the handle or the server that this step waits on. If that wants a callback, the step needs it."""
        return None

    def asks_again(self, wanted: Properties, copy: Copy, changed: Set[str]) -> bool:
        """Whether this update concerns a guest at all. If not, it needs no callback."""
        return not changed.isdisjoint(self.properties)

    async def signal(self, context: Context, body: Any) -> str:
        """Acts on a call to its `WEBHOOK`, and says what it did. This is no step, so it can remember nothing."""
        raise NotImplementedError

    def awaited_signals(self, properties: Properties) -> tuple[str, int] | None:
        """For a wait condition: its handle's id, and its count."""
        return None

    def as_config(self, copy: Copy) -> Config | None:
        return None

    def metadata(self, copy: Copy) -> Mapping[str, Any]:
        """As its guest reads it. If that has `deployments`, they are filled in."""
        return copy.metadata

    # Claims

    def claims(self, properties: Properties) -> Iterable[str]:
        """What only one copy can hold at a time, each as `kind:key`. Leave out what is unknown."""
        return ()

    def holdings(self, copy: Copy) -> Iterable[str]:
        """The claims that a copy holds, which may be more than it asked for."""
        return self.claims(copy.properties)

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        """If not, the copy is deleted before another takes the claim."""
        return False

    def host_pool(self, properties: Properties) -> Value:
        """The group within which copies compete for hosts, so that an old one may fill the last. None if none."""
        return None

    async def vet_delete(self, context: Context) -> None:
        """Raises `StepFailed`, in a plan, if deleting this copy would harm something that is kept."""

    async def vet_delete_first(self, context: Context) -> None:
        """Raises `StepFailed`, in a plan, if something that is kept will not let this copy go before its successor."""

    async def hand_over(self, context: Context, claim: str) -> None:
        """Lets go of the claim. Repeatable."""
        raise NotImplementedError

    async def hand_back(self, context: Context, claim: str) -> None:
        """Takes the claim again, even if the hand-over was cut short. Repeatable."""
        raise NotImplementedError

    # What a delete loses

    def loss_of(self, copy: Copy) -> Disruption:
        """For a type whose `loss` depends on the copy."""
        return self.loss

    def takes_along(self, copy: Copy) -> Sequence[Part]:
        """The objects that its properties hand to the cloud to delete with it. `delete` spares any that is kept."""
        return ()

    def deletes_volumes(self, copy: Copy) -> bool:
        """Whether volumes that the cloud has made for it go with it."""
        return False

    async def find_parts(self, context: Context) -> Sequence[Part]:
        """All that `delete` would take along now, but for what the copy's own properties have made."""
        return [part for part in self.takes_along(context.copy) if not context.is_kept(part.id)]

    async def left_behind(self, context: Context) -> str:
        """What `delete` has to leave in the cloud, and why. Empty if it leaves nothing."""
        return ""

    # Effects. A crash may cut any of them short, so all but `create` must be repeatable.

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        """The first `copy.data`, committed with the intent: random values, or the ids that match beforehand."""
        return {}

    async def create(self, context: Context) -> str:
        """Asks for the object, with `copy.key` as its token, and returns its id. It runs again if `find` finds none."""
        return context.copy.physical_name

    def carries_token(self, copy: Copy) -> bool:
        """Whether `find` goes by the token, so that whatever it returns, however late, was made for this copy."""
        return not self.attachment

    async def find(self, context: Context) -> Sequence[str]:
        """The ids of the objects that an unanswered `create` made."""
        return ()

    async def finish(self, context: Context) -> Attributes:
        """Waits until the new object is ready, and does what had to wait for its id."""
        return self.foresee(context.copy.properties)

    async def observe(self, context: Context) -> Observation:
        """Looks at the object, and changes nothing. An external copy has an id but no properties."""
        return Observation(attributes=context.copy.attributes)

    async def fetch(self, context: Context, attribute: str) -> Any:
        """The value of an attribute that is declared `on_demand`."""
        raise NotImplementedError

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        """Brings what is named in `changed` to `wanted`, from whatever state it is in."""
        return self.foresee(wanted)

    async def delete(self, context: Context) -> None:
        """Deletes the object, and waits until it is gone. It may be gone already, and `copy.id` may be None."""

    async def delete_remains(self, context: Context) -> None:
        """In place of `delete`, for an object that is confirmed to be gone. It must not risk any data."""
        if self.loss_of(context.copy) is not Disruption.DATA_LOSS:
            await self.delete(context)

    # What the Heat API can ask of a whole stack. Each is repeatable, and returns when it is done.

    async def suspend(self, context: Context) -> None:
        """Halts the object, if it runs."""

    async def resume(self, context: Context) -> None:
        """Undoes `suspend`."""

    async def snapshot(self, context: Context, token: str) -> Mapping[str, Any]:
        """Saves the object's data in something that carries the token, and returns what `restore` needs."""
        return {}

    async def restore(self, context: Context, saved: Mapping[str, Any]) -> None:
        """Puts saved data back into this copy, which need not be the one that it came from."""

    async def discard(self, cloud: Cloud, token: str) -> None:
        """Deletes whatever `snapshot` made with this token, even if that was cut short or the copy is gone."""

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
        # What a create would draw has to be given: others already hold the old values.
        for name, drawn in (await self.prepare(context)).items():
            if not notes.get(name) or not isinstance(notes[name], type(drawn)):
                raise StepFailed(f"its resource_data has no usable '{name}'")
            await context.remember(**{name: notes[name]})
        return await self.finish(context)
