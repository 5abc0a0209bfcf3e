"""Manila, at the first microversion in which a GET lists a share's access rules."""

from dataclasses import replace
from functools import partial

from stoker.sandbox.schemas import LABELS, Key, Schema, alike

SERVICE, VERSION = "shared-file-system", "2.45"
IS_PUBLIC = "share_type_access:is_public"
HAS_SERVERS = "driver_handles_share_servers"

_schema = partial(Schema, version=VERSION, detail=True)
_LABELS = {name: replace(key, default=None) for name, key in LABELS.items()}

SECURITY_SERVICES = _schema(
    "manila.security_service",
    SERVICE,
    "/security-services",
    {
        **_LABELS,
        "type": Key(str, "Its kind.", required=True, choices=("ldap", "kerberos", "active_directory")),
        "dns_ip": Key(str, "The address of the DNS server in the project's network.", update=True),
        "server": Key(str, "Its address or host name.", update=True),
        "domain": Key(str, "Its domain.", update=True),
        "user": Key(str, "The user or group that Manila logs in as.", update=True),
        "password": Key(str, "That user's password.", update=True, secret=True),
    },
    shown={"status": "new", "ou": None},
)
SHARE_NETWORKS = _schema(
    "manila.share_network",
    SERVICE,
    "/share-networks",
    {
        **_LABELS,
        "neutron_net_id": Key(
            str, "The network of its share servers.", update=True, refers="neutron.network", loose=True
        ),
        "neutron_subnet_id": Key(str, "Their subnet.", update=True, refers="neutron.subnet", loose=True),
    },
    shown=dict.fromkeys(("cidr", "ip_version", "network_type", "segmentation_id")),
)
SHARE_TYPES = _schema(
    "manila.share_type",
    SERVICE,
    "/types",
    {
        "name": Key(str, "Its name.", required=True),
        IS_PUBLIC: Key(bool, "Whether every project may use it.", True),
        "extra_specs": Key(dict, "What it asks of a back end.", {}),
    },
    listed_as="share_types",
    detail=False,
    admin=True,
    clash=alike("name"),
)
SNAPSHOTS = _schema(
    "manila.share_snapshot",
    SERVICE,
    "/snapshots",
    {**_LABELS, "share_id": Key(str, required=True, refers="manila.share")},
    shown={"status": "available"},
    called="snapshot",
)
SHARES = _schema(
    "manila.share",
    SERVICE,
    "/shares",
    {
        **_LABELS,
        "share_proto": Key(str, "Its protocol.", required=True, choices=("NFS", "CIFS", "GlusterFS", "HDFS", "CEPHFS")),
        "size": Key(int, "Its GiB.", required=True, least=1),
        "snapshot_id": Key(str, "A snapshot to start from.", refers=SNAPSHOTS.name, loose=True),
        "share_network_id": Key(str, "Its share network, if its type has share servers.", refers=SHARE_NETWORKS.name),
        "share_type": Key(str, "Its type.", refers=SHARE_TYPES.name),
        "is_public": Key(bool, "Whether every project sees it. By default, only an admin may ask.", False, update=True),
        "metadata": Key(dict, "Keys and values to put on it.", {}),
    },
    shown={"availability_zone": "nova"},
)
ACCESS_RULE = {
    "access_to": Key(str, "The address, range, user or certificate.", required=True),
    "access_type": Key(str, "Which of those it is.", required=True, choices=("ip", "user", "cert", "cephx")),
    "access_level": Key(str, "Read-only, or read and write.", "rw", choices=("ro", "rw")),
}
