"""OS::Heat::None."""

from stoker.model.records import Copy
from stoker.resources.base import Properties
from stoker.resources.heat.identified import Identified


class None_(Identified):
    """Makes nothing: map a type to it to switch that type off."""

    name = "OS::Heat::None"
    free_form = True

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        return True
