"""Neutron's metering."""

from dataclasses import replace

from stoker.sandbox.schemas import LABELS, Doc, Key, Schema, alike, overlap

METERING_LABELS = Schema(
    "neutron.metering_label",
    "network",
    "/metering/metering-labels",
    {
        **{name: replace(key, update=False) for name, key in LABELS.items()},
        "shared": Key(bool, "Whether it counts the traffic of every project's routers.", False),
    },
    extension="metering",
    admin=True,
)


def _count_the_same(one: Doc, other: Doc) -> bool:
    ranges = one["remote_ip_prefix"], other["remote_ip_prefix"]
    return alike("metering_label_id", "direction", "excluded")(one, other) and all(ranges) and overlap(*ranges)


METERING_RULES = Schema(
    "neutron.metering_label_rule",
    "network",
    "/metering/metering-label-rules",
    {
        "metering_label_id": Key(str, "Its label.", required=True, refers=METERING_LABELS.name, cascade=True),
        "remote_ip_prefix": Key(str, "The addresses whose traffic is counted.", required=True, is_cidr=True),
        "direction": Key(str, "Which way that traffic goes.", required=True, choices=("ingress", "egress")),
        "excluded": Key(bool, "Whether it is left out of the count instead.", False),
    },
    shown={"source_ip_prefix": None, "destination_ip_prefix": None},
    extension="metering",
    admin=True,
    clash=_count_the_same,
)
