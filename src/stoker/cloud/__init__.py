"""The async client of OpenStack: calls, retries, look-ups and polling."""

from stoker.cloud.absence import NotReached
from stoker.cloud.client import Document
from stoker.cloud.cloud import Cloud
from stoker.cloud.collections import (
    BACKUPS,
    FLAVORS,
    FLOATING_IPS,
    IMAGES,
    KEYPAIRS,
    NETWORKS,
    PORTS,
    ROUTERS,
    SECURITY_GROUP_RULES,
    SECURITY_GROUPS,
    SERVER_GROUPS,
    SERVERS,
    SNAPSHOTS,
    SUBNETS,
    VOLUME_TYPES,
    VOLUMES,
    Collection,
)
from stoker.cloud.errors import (
    CloudError,
    Conflict,
    LoginFailed,
    NoRegion,
    NotFound,
    OverQuota,
    Throttled,
    Unanswered,
    UnknownName,
)
from stoker.cloud.identity import Identity
from stoker.cloud.keystone_identity import KeystoneIdentity
from stoker.cloud.login_choice import AskPassword
from stoker.cloud.openstack_transport import OpenStackTransport
from stoker.cloud.polling import Transition
from stoker.cloud.sandbox_identity import SandboxIdentity
from stoker.cloud.sandbox_transport import SandboxTransport
from stoker.cloud.services import LOOKUPS, NoService, service_of
from stoker.cloud.token_for_zaqar import TokenForZaqar
from stoker.cloud.transport import Account, Params, Reply, Request, Transport
from stoker.cloud.writes import watching_writes

__all__ = [
    "BACKUPS",
    "FLAVORS",
    "FLOATING_IPS",
    "IMAGES",
    "KEYPAIRS",
    "LOOKUPS",
    "NETWORKS",
    "PORTS",
    "ROUTERS",
    "SECURITY_GROUPS",
    "SECURITY_GROUP_RULES",
    "SERVERS",
    "SERVER_GROUPS",
    "SNAPSHOTS",
    "SUBNETS",
    "VOLUMES",
    "VOLUME_TYPES",
    "Account",
    "AskPassword",
    "Cloud",
    "CloudError",
    "Collection",
    "Conflict",
    "Document",
    "Identity",
    "KeystoneIdentity",
    "LoginFailed",
    "NoRegion",
    "NoService",
    "NotFound",
    "NotReached",
    "OpenStackTransport",
    "OverQuota",
    "Params",
    "Reply",
    "Request",
    "SandboxIdentity",
    "SandboxTransport",
    "Throttled",
    "TokenForZaqar",
    "Transition",
    "Transport",
    "Unanswered",
    "UnknownName",
    "service_of",
    "watching_writes",
]
