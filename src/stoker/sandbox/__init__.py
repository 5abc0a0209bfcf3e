"""A strict simulated OpenStack that answers the requests of its services."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stoker.sandbox.api import Response
from stoker.sandbox.errors import NOT_COPIED, ReplyLost, SandboxError
from stoker.sandbox.faults import Fault
from stoker.sandbox.identity import ADMIN_PROJECT, ALT_PROJECT, DEFAULT_PROJECT, REGION, REGIONS

if TYPE_CHECKING:
    from stoker.sandbox.sandbox import LoggedCall, Sandbox, SandboxObject, newest_version

__all__ = [
    "ADMIN_PROJECT",
    "ALT_PROJECT",
    "DEFAULT_PROJECT",
    "NOT_COPIED",
    "REGION",
    "REGIONS",
    "Fault",
    "LoggedCall",
    "ReplyLost",
    "Response",
    "Sandbox",
    "SandboxError",
    "SandboxObject",
    "newest_version",
]


def __getattr__(name: str) -> Any:
    # The services are imported on first use, since a resource type that reads a schema needs none of them.
    if name not in __all__:
        raise AttributeError(f"module 'stoker.sandbox' has no attribute '{name}'")
    return getattr(import_module("stoker.sandbox.sandbox"), name)
