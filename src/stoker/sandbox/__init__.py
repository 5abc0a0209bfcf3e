"""A strict simulated OpenStack that answers the requests of its services."""

from stoker.sandbox.api import Response
from stoker.sandbox.errors import NOT_COPIED, ReplyLost, SandboxError
from stoker.sandbox.faults import Fault
from stoker.sandbox.identity import ADMIN_PROJECT, ALT_PROJECT, DEFAULT_PROJECT, REGION, REGIONS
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
