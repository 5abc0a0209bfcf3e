"""What the engine gives to a type's methods, and the errors by which a type fails a step.

Types and the engine import these names from `base.py`. They stand apart so that `roles.py` can use them too.
"""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, Protocol, TypeAlias

from stoker.cloud import Cloud
from stoker.model.clock import Clock
from stoker.model.limits import Limits
from stoker.model.records import Copy
from stoker.model.values import Value
from stoker.resources.guest_protocol import Guests
from stoker.template import Budget

Properties: TypeAlias = Mapping[str, Value]
Attributes: TypeAlias = Mapping[str, Any]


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
        """Limits the size of text that a type assembles from other records. The whole operation shares one."""

    @property
    def copy(self) -> Copy:
        """The current record. During an update it has the old properties, and the new metadata."""

    @property
    def guests(self) -> Guests:
        """Available only while a step runs: not in `observe`, `fetch`, or a method that a plan calls."""

    @property
    def id(self) -> str:
        """The physical id, which `create` has returned."""

    @property
    def is_suspended(self) -> bool:
        """Whether its stack is. An object that `suspend` has halted has then not drifted."""

    async def remember(self, **notes: Any) -> None:
        """Adds to `copy.data`, and returns when that is committed. Call it before the cloud write that needs it."""

    def peer(self, physical_id: str) -> Copy | None:
        """The record that has this physical id, anywhere in the tree of stacks."""

    def claimants(self, claim: str) -> Sequence[Copy]:
        """The copies in the tree that hold or seek this claim."""

    def is_kept(self, physical_id: str) -> bool:
        """Whether the tree still wants this object, so that a delete must not destroy it too."""

    def is_doomed(self, physical_id: str) -> bool:
        """Whether the operation deletes this object, so that nothing new should come to rely on it."""

    def users(self, physical_id: str) -> Sequence[Copy]:
        """The copies that refer to this object."""

    def doomed_users(self, physical_id: str) -> Sequence[Copy]:
        """The copies that refer to this object, and that the operation deletes."""


class Peers(Protocol):
    """Lets a type read the other resources of the tree while a plan is made."""

    def __call__(self, value: Value) -> tuple[str, Properties] | None:
        """The type and wanted properties of the resource that has this id, or that this unknown comes from."""

    def record(self, value: Value) -> Copy | None:
        """The record that has this physical id."""

    def config(self, value: Value) -> Properties | None:
        """The properties of the software config with this id, in the tree or elsewhere in the project."""


class StepFailed(Exception):
    """The step cannot succeed. The text is shown after the resource's path."""

    in_heat = ""
    """Heat's name for the failure, if its clients match on one."""


class NoHost(StepFailed):
    """The cloud found no host for a server."""


class Outraced(StepFailed):
    """Other servers took the hosts that the cloud had chosen for this one, or its port. Another try may succeed."""
