"""What a server's use cases take and return. Secrets are masked in all but outputs, attributes and exports."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from stoker.engine.state.status import Status
from stoker.model.changes import Action
from stoker.model.records import Terms
from stoker.model.redacted import Redacted
from stoker.service.common.views import Address
from stoker.template import Template


class Submission(Redacted, frozen=True, kw_only=True):
    """A template and all that goes with it, as a client sends them. None means "not given"."""

    template: str | Mapping[str, Any] | None = None
    template_url: str | None = None
    files: Mapping[str, str] = {}
    environment: str | Mapping[str, Any] | None = None
    environment_files: Sequence[str] = ()
    """Keys of `files`. With any, `environment` is ignored, as in Heat."""
    parameters: Mapping[str, Any] = {}
    overlay: bool = False
    """What is given overlays the stored input, as in Heat's PATCH."""
    clear_parameters: Sequence[str] = ()
    tags: Sequence[str] | None = None
    timeout_minutes: int | None = None
    rollback: bool | None = None
    observe: bool = False
    """Heat's `converge`: look at every object first."""
    adopt: str | Mapping[str, Any] | None = None
    """What an abandon or an export returned."""

    @property
    def changes_input(self) -> bool:
        parts = self.files, self.environment, self.environment_files, self.parameters, self.clear_parameters
        return self.template is not None or any((self.template_url, *parts))


class StackInfo(Struct, frozen=True, kw_only=True):
    address: Address
    parent: str | None
    """The id of the stack that its holder is in."""
    status: Status
    owner: str
    tags: tuple[str, ...]
    timeout_minutes: float | None
    rollback: bool
    created: float
    updated: float | None
    deleted: float | None

    @property
    def terms(self) -> Terms:
        return Terms(tags=self.tags, timeout_minutes=self.timeout_minutes, rollback=self.rollback)


class OutputInfo(Redacted, frozen=True):
    name: str
    description: str
    value: Any = None
    error: str = ""


class StackDetail(Struct, frozen=True, kw_only=True):
    info: StackInfo
    description: str
    parameters: Mapping[str, Any]
    """Their values, of the declared types, without the pseudo parameters."""
    parameter_types: Mapping[str, str]
    pseudo_parameters: tuple[str, ...]
    """The names that its language has."""
    aws_region: str
    outputs: tuple[OutputInfo, ...]
    """With null values unless they were asked for."""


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
    """Its own, in the template. This and the attributes come only with the detail."""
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


class SnapshotInfo(Redacted, frozen=True, kw_only=True):
    id: str
    name: str | None
    status: Status
    created: float
    data: Mapping[str, Any]
    """In the shape of an export."""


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
    """One stack of a valid tree."""

    type: str
    """Its holder's, or empty for the root."""
    template: Template
    given: Mapping[str, Any]
    """The values that its parameters were given, where they are known."""
    defaults: Mapping[str, Any]
    """The defaults that the environment gives them."""
    nested: Mapping[str, "Validated"]
    """By holder. A group shows one member."""
    environment: Mapping[str, Any] = {}
    """The root's, merged."""
