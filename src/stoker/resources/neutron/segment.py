"""OS::Neutron::Segment, and what networks share with it."""

from collections.abc import Iterable, Iterator

from stoker.cloud import Collection
from stoker.model.values import Value
from stoker.resources.base import Properties
from stoker.resources.declaring import NAME, between, claim, is_set, one_of
from stoker.resources.neutron import base
from stoker.resources.schema import Flaw, Property, Shape

SEGMENTS = Collection("network", "/segments", "segment", "segments")
TYPES = one_of("local", "vlan", "vxlan", "gre", "geneve", "flat")
PLACE = ("network_type", "physical_network", "segmentation_id")

_USELESS_FOR = {"physical_network": ("local", "vxlan", "gre", "geneve"), "segmentation_id": ("local", "flat")}
_NEEDED_FOR = {"physical_network": ("flat", "vlan"), "segmentation_id": ("vlan",)}
_LAST_VLAN = 4094


class Segment(base.NeutronType):
    """One stretch of a routed network."""

    name = "OS::Neutron::Segment"
    collection = SEGMENTS
    extension = "segment"
    lookup = "neutron.segment"
    admin = True
    properties = {
        "network": Property(Shape.STRING, "Its network.", required=True, refers="neutron.network"),
        "network_type": Property(Shape.STRING, "What carries it.", required=True, constraints=TYPES),
        "physical_network": Property(Shape.STRING, "The physical network."),
        "segmentation_id": Property(Shape.INTEGER, "Its VLAN or tunnel id.", constraints=between(1)),
        "name": NAME,
        "description": base.DESCRIPTION,
    }
    renamed = {"network": "network_id"}
    optional = {"physical_network"}
    cleared = {"description": ""}
    generated = True

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        kind, number = properties.get("network_type"), properties.get("segmentation_id")
        yield from needless(properties)
        for name, kinds in _NEEDED_FOR.items():
            if kind in kinds and name not in properties:
                yield Flaw((), f"a {kind} segment needs '{name}'")
        if kind == "vlan" and isinstance(number, int) and number > _LAST_VLAN:
            yield Flaw(("segmentation_id",), f"the 'segmentation_id' of a VLAN must be at most {_LAST_VLAN}")

    def claims(self, properties: Properties) -> Iterable[str]:
        return place_claim(*map(properties.get, PLACE))


def needless(properties: Properties) -> Iterator[Flaw]:
    for name, kinds in _USELESS_FOR.items():
        if (kind := properties.get("network_type")) in kinds and is_set(properties, name):
            yield Flaw((name,), f"'{name}' cannot be given with the network type {kind}", "Remove it.")


def place_claim(kind: Value, physical_network: Value, number: Value) -> list[str]:
    """A flat network has its physical one to itself. Any other holds only its number, if it asks for one."""
    if kind != "flat" and not (number and isinstance(number, int | str)):
        return []
    return claim("segment", kind, physical_network or "", str(number or ""))
