"""networking-sfc."""

from stoker.sandbox.schemas import LABELS, Doc, Key, Schema, alike, overlap

_ENDS = ("source", "destination")

PORT_PAIRS = Schema(
    "neutron.port_pair",
    "network",
    "/sfc/port_pairs",
    {
        **LABELS,
        "ingress": Key(str, "The port at which traffic enters a server.", required=True, refers="neutron.port"),
        "egress": Key(str, "The port at which it leaves that server.", required=True, refers="neutron.port"),
        "service_function_parameters": Key(
            dict,
            "Its `correlation` (mpls, nsh or null) and its `weight`.",
            {"correlation": None, "weight": 1},
            keys={"correlation": Key(str, choices=("mpls", "nsh")), "weight": Key(int, "", 1, least=0)},
        ),
    },
    extension="sfc",
    clash=alike("ingress", "egress"),
)
PORT_PAIR_GROUPS = Schema(
    "neutron.port_pair_group",
    "network",
    "/sfc/port_pair_groups",
    {
        **LABELS,
        "port_pairs": Key(
            list, "The pairs that share the load.", [], update=True, item=Key(str, refers=PORT_PAIRS.name)
        ),
    },
    shown={"tap_enabled": False},
    extension="sfc",
    clash=lambda one, other: set(one["port_pairs"]) & set(other["port_pairs"]),
)


def _port_range(it: Doc, end: str) -> tuple[int, int]:
    return it[f"{end}_port_range_min"] or 0, it[f"{end}_port_range_max"] or 65535


def _classifier_flaw(it: Doc) -> str | None:
    for end in _ENDS:
        least, most = _port_range(it, end)
        if least > most:
            return f"'{end}_port_range_min' is above '{end}_port_range_max'"
        if (it[f"{end}_port_range_min"] or it[f"{end}_port_range_max"]) and it["protocol"] not in ("tcp", "udp"):
            return "a port range needs the 'protocol' tcp or udp"
        if (prefix := it[f"{end}_ip_prefix"]) and (":" in prefix) != (it["ethertype"] == "IPv6"):
            return f"'{end}_ip_prefix' is not of the 'ethertype' {it['ethertype']}"
    return None


def match_the_same_packets(one: Doc, other: Doc) -> bool:
    """Wherever those come from."""
    ranges = ((*_port_range(one, end), *_port_range(other, end)) for end in _ENDS)
    return (
        _may_agree(one, other, "ethertype", "protocol")
        and all(overlap(one[f"{end}_ip_prefix"], other[f"{end}_ip_prefix"]) for end in _ENDS)
        and all(least <= other_most and other_least <= most for least, most, other_least, other_most in ranges)
    )


def _may_agree(one: Doc, other: Doc, *names: str) -> bool:
    return all(None in (one[name], other[name]) or one[name] == other[name] for name in names)


def _end(end: str) -> dict[str, Key]:
    return {
        f"{end}_ip_prefix": Key(str, f"The range of {end} addresses.", is_cidr=True),
        f"{end}_port_range_min": Key(int, f"The lowest {end} port number.", least=1, most=65535),
        f"{end}_port_range_max": Key(int, f"The highest {end} port number.", least=1, most=65535),
        f"logical_{end}_port": Key(str, f"The Neutron port that is the {end}.", refers="neutron.port"),
    }


FLOW_CLASSIFIERS = Schema(
    "neutron.flow_classifier",
    "network",
    "/sfc/flow_classifiers",
    {
        **LABELS,
        "protocol": Key(str, "The IP protocol.", choices=("tcp", "udp", "icmp")),
        "ethertype": Key(str, "The IP version.", "IPv4", choices=("IPv4", "IPv6")),
        **_end("source"),
        **_end("destination"),
        "l7_parameters": Key(dict, "Neutron knows none, so it must be empty.", {}, keys={}),
    },
    extension="flow_classifier",
    flaw=_classifier_flaw,
    clash=lambda one, other: (
        match_the_same_packets(one, other) and _may_agree(one, other, "logical_source_port", "logical_destination_port")
    ),
)
PORT_CHAINS = Schema(
    "neutron.port_chain",
    "network",
    "/sfc/port_chains",
    {
        **LABELS,
        "port_pair_groups": Key(
            list, "Its steps, in order.", required=True, update=True, item=Key(str, refers=PORT_PAIR_GROUPS.name)
        ),
        "flow_classifiers": Key(
            list, "What chooses its traffic.", [], update=True, item=Key(str, refers=FLOW_CLASSIFIERS.name)
        ),
        "chain_parameters": Key(
            dict,
            "Its `correlation` (mpls or nsh), and whether it is `symmetric`.",
            {"correlation": "mpls", "symmetric": False},
            keys={"correlation": Key(str, "", "mpls", choices=("mpls", "nsh")), "symmetric": Key(bool, "", False)},
        ),
    },
    extension="sfc",
    flaw=lambda it: None if it["port_pair_groups"] else "'port_pair_groups' must not be empty",
    clash=lambda one, other: (
        one["port_pair_groups"] == other["port_pair_groups"]
        or set(one["flow_classifiers"]) & set(other["flow_classifiers"])
    ),
)
