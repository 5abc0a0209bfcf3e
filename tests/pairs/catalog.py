"""What the generator knows of each type: its declaration, and the values that its conformance cases give."""

import os
from collections import defaultdict

from stoker.resources.neutron.plugin import PluginType
from stoker.resources.registry import find_type
from tests.conformance.test_coverage import CASES
from tests.pairs import extras

FAMILIES = os.environ.get("PAIRS_OF", "Nova Neutron Cinder Octavia").split()
"""From the environment, which the worker processes inherit."""


def _family(name):
    return "NeutronPlugins" if isinstance(find_type(name), PluginType) else name.split("::")[1]


TYPES = sorted(name for name, cases in CASES.items() if cases and _family(name) in FAMILIES)


def every_property():
    """But for the one that Stoker refuses by name, as Nova takes none."""
    return {(name, it) for name in TYPES for it in find_type(name).properties} - {
        ("OS::Nova::Server", "reservation_id")
    }


def _examples():
    found = defaultdict(list)
    for case in (case for name in TYPES for case in CASES[name]):
        for part in (case.least, case.more, case.update, case.replace):
            for name, value in part.items():
                found[case.type, name] += [(value, case.needs)] * (value is not None)
    for name, key in every_property():
        found[name, key] += [(value, {}) for value in extras.VALUES.get(key, ())]
    return found


EXAMPLES = _examples()
"""By type and property: values, each with the resources that it may refer to."""


def types_found_by(lookup):
    """The types whose objects a property that `refers` to this can name."""
    return [name for name in TYPES if find_type(name).lookup == lookup]
