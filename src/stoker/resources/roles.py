"""What only some resource types need, grouped by role.

`ResourceType` inherits every role, so the engine can call any of these methods on any type. A type overrides those of
the roles that it needs, and each role's docstring says when that is. Every method that writes to the cloud must be
safe to repeat.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from enum import Enum, auto
from typing import Any, ClassVar

from msgspec import Struct

from stoker.cloud import Cloud
from stoker.model.changes import Disruption
from stoker.model.guests import Config
from stoker.model.records import Copy, Health
from stoker.model.values import Value, identical
from stoker.resources.context import Attributes, Context, Peers, Properties
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.schema import Attribute, Flaw, Property, Update


class _Role:
    """The parts of `ResourceType`'s declaration that the roles read."""

    properties: ClassVar[Mapping[str, Property]]
    attributes: ClassVar[Mapping[str, Attribute]]
    service: ClassVar[str | None]
    adoptable: ClassVar[bool]
    admin: ClassVar[bool]


class Sibling(Struct, frozen=True):
    """Another resource of the same stack, which a property gives by its name in the template."""

    at: tuple[str | int, ...]
    name: str
    kind: str = ""
    """The type that it must have, if any."""


class Checking(_Role):
    """For a type with valid properties that cannot always be carried out, so that a plan refuses them in advance."""

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        """Settings that Stoker does not implement."""
        return ()

    def siblings(self, properties: Properties) -> Iterable[Sibling]:
        """The resources that its stack must have."""
        return ()

    def borrows(self, properties: Properties) -> str | None:
        """Another service than its own that these properties make it call. The cloud must have that service."""
        return None

    def vet(self, wanted: Properties, metadata: Value, copy: Copy | None, peers: Peers) -> None:
        """Raises `StepFailed` if the cloud would refuse the resource. Names are resolved, and every plan calls it."""


class Comparing(_Role):
    """For a type whose declared properties do not say enough about what counts as a change, or how one is made."""

    metadata_update: ClassVar[Update] = Update.IN_PLACE
    """How a change to the resource's `metadata` section is made."""

    def referring(self, properties: Properties) -> Mapping[str, Property]:
        """The declarations by which names are resolved, for a type in which one property says what another names."""
        return self.properties

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        """Normalises the wanted properties, after names are resolved, to the form that is compared and recorded.

        This runs for every resource of every plan, so it may read the cloud only for what differs from `copy`.
        """
        return wanted

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        """Whether the copy already has what this property asks for."""
        return identical(wanted.get(name), copy.properties.get(name))

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        """How a change to this property is made. If that depends on an unknown value, the worst case."""
        declared = self.properties[name]
        return declared.update, declared.disruption

    def always_replaced(self, wanted: Properties) -> str:
        """The reason why every update replaces it, or nothing."""
        return ""

    def always_written(self, wanted: Properties) -> tuple[str, ...]:
        """The properties that every update writes, changed or not."""
        return ()


class Values(_Role):
    """For a type that has more to say about what `get_resource` and `get_attr` give.

    A plan treats the id and the attributes of a new object as unknown, and so expects whatever reads them to change.
    A type that can foresee them makes plans more exact.
    """

    def reference(self, copy: Copy) -> Value:
        """What `get_resource` gives."""
        return copy.id

    def foresee_reference(self, wanted: Properties) -> Value:
        """What `get_resource` will give for a new copy, or None if that is a new id."""
        return None

    def foresee(self, wanted: Properties) -> Attributes:
        """The attributes that follow from the properties alone. The real object must have exactly these values."""
        return {}

    def attribute(self, name: str, properties: Properties) -> Attribute | None:
        """An attribute's declaration, for a type whose properties can add attributes."""
        return self.attributes.get(name)

    async def fetch(self, context: Context, attribute: str) -> Any:
        """The value of an attribute that is declared `on_demand`."""
        raise NotImplementedError


class Ordering(_Role):
    """For a type whose steps need an order that the template's references do not give."""

    attachment: ClassVar[bool] = False
    """It only joins two other objects, and is deleted before either."""
    pinned: ClassVar[bool] = False
    """The cloud will not delete it before the resources that waited for it, even those that never named it."""

    def uses(self, properties: Properties, metadata: Value, peers: Peers) -> Iterable[str]:
        """The ids of the objects that it uses, besides those in properties that are declared with `refers`."""
        return ()

    def provides(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        """Facts that are true once this resource exists, such as that a network has a subnet."""
        return ()

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        """Facts that this resource needs. It waits for every resource of the tree that provides one."""
        return ()

    def locks(self, properties: Properties, physical_id: str | None) -> Iterable[str]:
        """The names, mostly ids, that a step on this copy locks. Steps that share a name run one at a time."""
        return ()


class Obstacle(Struct, frozen=True):
    """An object for whose sake the cloud would refuse a step, as a floating IP keeps a router's gateway."""

    noun: str
    id: str
    owner: str = ""
    """Whose it is or what uses it, worded to follow its id."""
    claims: tuple[str, ...] = ()
    """A copy that holds one of these gets it out of the way by handing that over."""
    known_as: tuple[str, ...] = ()
    """Other ids that the copy which holds it may have, such as that of a port's server."""
    token: str = ""
    """The key of the copy that created it, if the object shows one."""
    is_unused: bool = False
    """No device uses it, so no service, such as Octavia, can have made it for a resource of the tree."""
    replaceable: bool = False
    """Its copy may be replaced to get it out of the way, since a new one is as good."""
    refuses: bool = True
    """If not, the step works even if no copy can get it out of the way."""
    if_left: str = ""
    """For one that does not refuse: what the step then does to it, as a warning that follows its name."""
    needs: Hashable = None
    """A fact (see `provides`) without which a copy that stays has nowhere to go."""
    why: str = ""
    """The reason for that copy's step, if "it is in the way" would mislead."""

    def __str__(self) -> str:
        return f"the {self.noun} {self.id} ({self.owner})" if self.owner else f"the {self.noun} {self.id}"


class Claims(_Role):
    """For a type whose object holds something that only one object can have, such as a fixed IP or a unique name.

    A replacement creates the new object before it deletes the old one. If both claim the same thing, the old one
    either hands it over, and takes it back if the new one fails, or is deleted first.

    What the properties alone do not show, a type asks of the cloud: `blocks_write` and `blocks_delete` name obstacles.
    The plan gets each out of the way in the same two ways. A copy that stays takes its claim back in a step of its own.
    """

    def claims(self, properties: Properties) -> Iterable[str]:
        """What these properties claim, each as `kind:key`. Leave out what is unknown."""
        return ()

    def holdings(self, copy: Copy) -> Iterable[str]:
        """The claims that a copy holds. They may be more than it asked for, such as an address that the cloud chose."""
        return self.claims(copy.properties)

    def can_hand_over(self, copy: Copy, claim: str, health: Health) -> bool:
        """Whether the copy can give up the claim and live on. If not, it is deleted before another takes the claim."""
        return False

    async def hand_over(self, context: Context, claim: str) -> None:
        """Gives up the claim."""
        raise NotImplementedError

    async def hand_back(self, context: Context, claim: str) -> None:
        """Takes the claim again, even if `hand_over` was interrupted."""
        raise NotImplementedError

    def holding_properties(self, claim: str) -> tuple[str, ...]:
        """The properties whose update takes the claim again, or another in its place. If none, `hand_back` does."""
        return ()

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        """In a plan: what is in the way of an update. For a create, the context's copy has no id and no properties."""
        return ()

    async def blocks_delete(self, context: Context) -> Sequence[Obstacle]:
        """In a plan, or when the cloud has refused the delete: what is in its way."""
        return ()

    def host_pool(self, properties: Properties) -> Value:
        """The server group, if any, in which copies compete for hosts. An old copy may occupy the last free one."""
        return None

    async def vet_delete_first(self, context: Context) -> None:
        """Raises `StepFailed`, in a plan, if an object that stays would block deleting this copy first."""


class Part(Struct, frozen=True):
    """An object that the cloud deletes along with another."""

    noun: str
    id: str
    within: str = ""
    """The id of a third object that it belongs to, as a rule does to its own security group."""
    token: str = ""
    """The key of the copy that created it, if the object shows one."""

    def __str__(self) -> str:
        return f"the {self.noun} {self.id}"


class Losses(_Role):
    """For a type whose delete interrupts a workload, destroys data, or deletes other objects too.

    The plan shows these losses, and guards and protections go by them. Most such types only set `loss`.
    """

    loss: ClassVar[Disruption] = Disruption.NONE
    """What a workload suffers when a copy is replaced or deleted."""
    replace_if_broken: ClassVar[bool | None] = None
    """Whether a heal replaces an object in an error state that nobody marked. By default, only if it holds no data."""

    can_be_kept: ClassVar[bool] = False
    """`--keep-old` keeps an old copy, with what that uses."""
    has_address: ClassVar[bool] = False
    """It is kept along with a kept copy that it is bound to, or that depends on it."""

    def loss_of(self, copy: Copy) -> Disruption:
        """For a type whose `loss` depends on the copy."""
        return self.loss

    def takes_along(self, copy: Copy) -> Sequence[Part]:
        """The objects that its properties tell the cloud to delete with it. `delete` spares any that the tree keeps."""
        return ()

    def deletes_volumes(self, copy: Copy) -> bool:
        """Whether volumes that the cloud created for it are deleted with it."""
        return False

    async def find_parts(self, context: Context) -> Sequence[Part]:
        """All that `delete` would delete with it now, except the objects that its own properties created."""
        return [part for part in self.takes_along(context.copy) if not context.is_kept(part.id)]

    async def left_behind(self, context: Context) -> str:
        """What `delete` has to leave in the cloud, and why. Empty if it leaves nothing."""
        return ""

    async def vet_delete(self, context: Context) -> None:
        """Raises `StepFailed`, in a plan, if deleting this copy would harm an object that stays."""


class Quotas(_Role):
    """For a type whose object counts against a quota, so that a plan can tell that the apply would exceed it."""

    sets_quota: ClassVar[bool] = False
    """It may change its service's quotas, so a plan that changes it does not check them."""

    async def usage(self, cloud: Cloud, properties: Properties) -> Mapping[str, int]:
        """The least that a copy takes of the project's quotas, by their names in `cloud/services.py`."""
        return {}

    async def frees(self, cloud: Cloud, properties: Properties) -> Mapping[str, int]:
        """How much of that its delete gives back."""
        return await self.usage(cloud, properties)


class Callback(Enum):
    """Whether a step gives a guest, or anybody else, a URL at which to call Stoker."""

    NONE = auto()
    WANTED = auto()
    """If Stoker has no public URL, the step runs without one."""
    WEBHOOK = auto()
    """Like `WANTED`, and a call makes Stoker's server act without a caller's token."""
    NEEDED = auto()
    """The step waits for the call, or is of no use without the URL."""


FRESH_SIGNALS = "(signals)"
"""Stands among a wait condition's changed properties when a heal makes it wait again.

It is also the key of `copy.data` that says how many signals it needs (`count`), and from what time on (`since`).
"""


class GuestSoftware(_Role):
    """For a type that configures the software inside a server, waits for it, or is called by a webhook."""

    deploys: ClassVar[bool] = False
    """Its id is that of a software deployment, and a signal to it is the guest's answer."""

    def callback(self, properties: Properties, verb: str) -> Callback:
        """Whether the step with this verb hands out Stoker's URL."""
        return Callback.NONE

    def is_an_address(self, properties: Properties) -> bool:
        """Whether it consists only of a URL and a credential, which only the service that issued them can make."""
        is_called = self.callback(properties, "CREATE") is not Callback.NONE
        return not self.adoptable or (is_called and not self.service and not self.deploys)

    def waits_through(self, properties: Properties, verb: str) -> Value:
        """The id of the handle or the server that this step waits on. If that wants a callback, the step needs it."""
        return None

    def asks_again(self, wanted: Properties, copy: Copy, changed: Set[str]) -> bool:
        """Whether this update concerns a guest at all. If not, it needs no callback."""
        return not changed.isdisjoint(self.properties)

    def awaited_signals(self, properties: Properties) -> tuple[str, int] | None:
        """For a wait condition: its handle's id, and how many signals it waits for."""
        return None

    async def signal(self, context: Context, body: Any) -> str:
        """Acts on a call to its `WEBHOOK`, and says what it did. It runs outside any step, so it cannot `remember`."""
        raise NotImplementedError

    def as_config(self, copy: Copy) -> Config | None:
        """For a software config: the copy as a deployment or the API reads it."""
        return None

    def metadata(self, copy: Copy) -> Mapping[str, Any]:
        """The resource's metadata as its guest reads it. If that has the key `deployments`, Stoker fills it in."""
        return copy.metadata


class Suspension(_Role):
    """For a type whose object runs, and can be halted when its stack is suspended."""

    async def suspend(self, context: Context) -> None:
        """Halts the object if it is running, and waits until it has halted."""

    async def resume(self, context: Context) -> None:
        """Undoes `suspend`, and waits until that is done."""

    async def stop(self, context: Context) -> None:
        """Stops the object of a copy that is kept. `observe` must report that as a drift of `status`."""


class Snapshots(_Role):
    """For a type whose object holds data that a snapshot of its stack should save. Each method blocks until done."""

    snapshots: ClassVar[bool] = False
    """`delete` obeys the deletion policy `Snapshot`."""

    async def snapshot(self, context: Context, token: str) -> Mapping[str, Any]:
        """Saves the object's data in an image or a backup that carries the token, and returns what `restore` needs."""
        return {}

    async def restore(self, context: Context, saved: Mapping[str, Any]) -> None:
        """Puts saved data back into this copy, which need not be the one that it came from."""

    async def discard(self, cloud: Cloud, token: str) -> None:
        """Deletes whatever `snapshot` made with this token, even if that was interrupted or the copy is gone."""


class Generating(_Role):
    """For a type whose resources `stoker generate` can write, from objects that exist already."""

    generated: ClassVar[bool] = False
    """Of several types for one kind of object, only one says so."""

    @property
    def only_if_named(self) -> bool:
        """Its objects are not the project's alone, so they are never taken unasked."""
        return self.admin

    async def existing(self, project: ProjectReader) -> Sequence[Existing]:
        """The project's objects. If it is `only_if_named`, those in `project.sought` are enough."""
        return ()
