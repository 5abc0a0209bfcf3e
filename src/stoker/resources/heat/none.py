"""OS::Heat::None."""

from stoker.model.records import Copy
from stoker.resources.base import Properties
from stoker.resources.heat.identified import Identified


class None_(Identified):
    """Makes nothing: map a type to it to switch that type off."""

    name = "OS::Heat::None"
    keeps_texts = True
    free_form = True

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        return True


def retired(name: str) -> type[None_]:
    summary = "Retired: it takes any property and makes nothing."
    caveat = f"{name} is retired: as in Heat, it makes nothing, and its attributes are null"
    return type("Retired", (None_,), {"__doc__": summary, "name": name, "caveat": caveat, "hidden": True})
