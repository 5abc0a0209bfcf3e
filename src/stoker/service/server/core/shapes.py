"""What a server's use cases take and return. Secrets are masked in all but outputs, attributes and exports."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from stoker.engine.converge.outputs import Outputs
from stoker.engine.state.status import Status
from stoker.model.changes import Action
from stoker.model.records import Copy, Terms
from stoker.model.redacted import Redacted
from stoker.model.requests import Snapshot
from stoker.service.common.views import Address
from stoker.template import Bundle, Template


class StackInfo(Struct, frozen=True, kw_only=True):
    address: Address
    parent: str | None
    """The id of the parent stack."""
    status: Status
    owner: str
    terms: Terms
    created: float
    updated: float | None
    deleted: float | None


class StackDetail(Redacted, frozen=True):
    info: StackInfo
    template: Template
    bundle: Bundle
    """The templates and the environment that `template` was given with."""
    parameters: Mapping[str, Any]
    """Their values, of the declared types, without the pseudo parameters."""
    outputs: Outputs | None = None
    """None unless they were asked for."""


class ResourceInfo(Redacted, frozen=True, kw_only=True):
    stack: Address
    name: str
    type: str
    id: str | None
    status: Status
    created: float
    updated: float
    required_by: tuple[str, ...]
    parent_resource: str | None
    """The name of its stack's holder."""
    nested: Address | None
    holder: bool
    metadata: Mapping[str, Any] = {}
    description: str = ""
    """From the template. This and the attributes are set only if the details were asked for."""
    attributes: Mapping[str, Any] = {}
    properties: Mapping[str, Any] = {}
    """Only in a preview. A value that is not known yet is null."""


class EventInfo(Struct, frozen=True, kw_only=True):
    id: str
    time: float
    stack: Address
    name: str
    """The resource's, or the stack's for an event of the stack itself."""
    of_stack: bool
    type: str
    physical_id: str | None
    status: Status


class ExportedStack(Redacted, frozen=True):
    info: StackInfo
    template: Mapping[str, Any]
    environment: Mapping[str, Any]
    files: Mapping[str, str]
    resources: Sequence[tuple[ResourceInfo, Copy | None, "ExportedStack | None"]] = ()
    """Each with its record if it was made, and its nested stack if it has one."""


class SnapshotInfo(Redacted, frozen=True):
    record: Snapshot
    status: Status
    stack: ExportedStack
    """With the snapshot's input, masked. The resources are in the record."""


class PreviewRow(Struct, frozen=True):
    """One resource in a preview. An unchanged holder is `KEEP`."""

    action: Action
    resource: ResourceInfo
    depth: int
    """0 in the stack that was asked about."""


class Preview(Struct, frozen=True):
    stack: StackDetail
    resources: tuple[PreviewRow, ...]
    """Each holder just before its contents."""


class Validated(Struct, frozen=True, kw_only=True):
    """A validated template, with the nested templates that it uses."""

    type: str
    """The resource type that its parent uses it as. Empty for the root."""
    template: Template
    given: Mapping[str, Any]
    """The values that its parameters were given, where they are known."""
    defaults: Mapping[str, Any]
    """The defaults that the environment gives them."""
    nested: Mapping[str, "Validated"]
    """By holder. A group shows one member."""
    environment: Mapping[str, Any] = {}
    """The root's, merged."""
