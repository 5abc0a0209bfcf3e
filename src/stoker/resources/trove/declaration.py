"""The properties of OS::Trove::Instance."""

from collections.abc import Iterator

from stoker.model.changes import Disruption
from stoker.model.values import is_known
from stoker.resources.base import Properties
from stoker.resources.declaring import TEXT, between, changeable, entries, exactly_one, is_set
from stoker.resources.schema import Flaw, Property, Shape, Widening
from stoker.template.constraints import AllowedPattern, Format, Length

_SHORT = (Length(max=255),)
_WORD = AllowedPattern(r"[a-zA-Z0-9_][a-zA-Z0-9_@?#\s]*[a-zA-Z0-9_]")
_DATABASE_NAME = (Length(max=64), AllowedPattern(r"[a-zA-Z0-9_-][a-zA-Z0-9_@?#\s-]*[a-zA-Z0-9_-]"))
_DATABASE = {
    "name": Property(Shape.STRING, "Its name.", required=True, constraints=_DATABASE_NAME),
    "character_set": Property(Shape.STRING, "How its text is encoded.", default="utf8"),
    "collate": Property(Shape.STRING, "How its text is sorted.", default="utf8_general_ci"),
}
_USER = {
    "name": changeable(Shape.STRING, "The name to log in with.", required=True, constraints=(Length(max=16), _WORD)),
    "password": changeable(Shape.STRING, "The password.", required=True, secret=True, constraints=(_WORD,)),
    "host": changeable(
        Shape.STRING,
        "Where the user may connect from.",
        default="%",
        if_empty=Widening("let the user connect from anywhere", "Give a host, or '%' for any."),
    ),
    "databases": changeable(Shape.LIST, "What the user may use.", required=True, item=TEXT, constraints=(Length(1),)),
}
_INTERFACE = {
    "network": Property(Shape.STRING, "The network to join.", refers="neutron.network"),
    "port": Property(Shape.STRING, "Not supported: Trove takes no port.", refers="neutron.port"),
    "fixed_ip": Property(Shape.STRING, "The IPv4 address to ask for.", constraints=(Format("ip_addr"),)),
}

PROPERTIES = {
    "name": changeable(Shape.STRING, "Its name. One is made up if this is left out.", constraints=_SHORT),
    "flavor": changeable(
        Shape.STRING, "Its server's flavor.", required=True, refers="trove.flavor", disruption=Disruption.RESTART
    ),
    "size": changeable(
        Shape.INTEGER,
        "The GiB in its volume, which can only grow.",
        required=True,
        constraints=between(1, 150),
        disruption=Disruption.RESTART,
    ),
    "datastore_type": Property(Shape.STRING, "The database software, such as mysql.", constraints=_SHORT),
    "datastore_version": Property(Shape.STRING, "The version of that.", constraints=_SHORT),
    "databases": changeable(Shape.LIST, "The databases in it.", default=[], item=Property(Shape.MAP, fields=_DATABASE)),
    "users": changeable(Shape.LIST, "Its users.", default=[], secret=True, item=Property(Shape.MAP, fields=_USER)),
    "networks": Property(Shape.LIST, "Its one network.", default=[], item=Property(Shape.MAP, fields=_INTERFACE)),
    "availability_zone": Property(Shape.STRING, "The zone to place it in."),
    "restore_point": Property(Shape.STRING, "The id of a backup to start from."),
    "replica_of": Property(Shape.STRING, "The id of the instance that it follows."),
    "replica_count": Property(Shape.INTEGER, "How many replicas to make. Only 1 is supported."),
}


def flaws(properties: Properties) -> Iterator[Flaw]:
    if is_set(properties, "datastore_version") and not properties.get("datastore_type"):
        yield Flaw(("datastore_version",), "'datastore_version' needs 'datastore_type'")
    for interface in entries(properties["networks"]):
        yield from (Flaw(("networks",), it.message, it.hint) for it in exactly_one(interface, "network", "port"))
    if is_known(properties["databases"]):
        listed = {database["name"] for database in properties["databases"]}
        for user in entries(properties["users"]):
            if is_known(user["databases"]) and not listed.issuperset(user["databases"]):
                yield Flaw(("users",), "a user has a database that 'databases' does not list")


def unsupported(properties: Properties) -> Iterator[Flaw]:
    interfaces, count = entries(properties["networks"]), properties.get("replica_count")
    if any(is_set(interface, "port") for interface in interfaces):
        yield Flaw(("networks",), "a 'port' is not supported, as Trove no longer takes one", "Give its network.")
    if len(interfaces) > 1:
        yield Flaw(("networks",), "more than one network is not supported, as Trove takes only one")
    if isinstance(count, int) and count > 1:
        message = "a 'replica_count' above 1 is not supported, as all but one replica would belong to no stack"
        yield Flaw(("replica_count",), message, "Put the replica in an OS::Heat::ResourceGroup.")
