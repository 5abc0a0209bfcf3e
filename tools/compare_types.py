"""Compares each type's declaration with the schema of the lab's Heat.

Usage: compare_types.py [PATTERN], with the exports of `lab env`. Heat's API hides the types of services that the lab
lacks, so the schemas are read from its code, by its own interpreter.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from stoker.resources.registry import find_type
from stoker.resources.schema import Property, Shape, Update
from stoker.resources.unsupported import RETIRED, UNSUPPORTED
from stoker.template import AllowedValues

DUMP = """
import json
from heat.engine import attributes, properties, resources
resources.initialise()
def flat(it):
    inner = it.schema and ({"*": it.schema[0]} if it.type == "List" else it.schema)
    allowed = [value for c in it.constraints for value in getattr(c, "allowed", ())]
    return {"type": it.type.lower(), "required": it.required, "default": it.default, "allowed": allowed,
            "update": "refuse" if it.immutable else "in place" if it.update_allowed else "replace",
            "implemented": it.implemented, "inner": {name: flat(each) for name, each in (inner or {}).items()}}
kinds = {name: it.value for name, it in resources.global_env().registry._registry.items() if hasattr(it, "value")}
print(json.dumps({
    name: {"properties": {key: flat(properties.Schema.from_legacy(it)) for key, it in kind.properties_schema.items()},
           "attributes": list(kind.attributes_schema)}
    for name, kind in kinds.items() if isinstance(kind, type)}))
"""

ON_PURPOSE = Path(__file__).with_name("type_differences.txt")
"""Each difference that is meant, under a comment that says why."""


def differences(name: str, heats: Mapping[str, Any]) -> Iterator[str]:
    kind = find_type(name)
    if kind is None:
        yield from [f"{name}: is neither built nor listed as unsupported"] * (name not in UNSUPPORTED)
    elif name not in RETIRED:
        yield from property_differences(f"{name}: ", kind.properties, heats["properties"], top=True)
        if kind.attributes:  # A holder's depend on what it holds.
            yield from (f"{name}: lacks the attribute {it}" for it in heats["attributes"] if it not in kind.attributes)


def property_differences(at: str, ours: Mapping[str, Property], heats: Mapping[str, Any], top: bool) -> Iterator[str]:
    spellings = {old for it in ours.values() for old in it.formerly}
    # Heat leaves some maps and lists unchecked.
    yield from (f"{at}{name} is not Heat's" for name in ours if name not in heats and (top or heats))
    for name, theirs in heats.items():
        if name not in ours:
            yield from [f"{at}{name} is missing"] * (name not in spellings and theirs["implemented"])
            continue
        own = ours[name]
        allowed = [value for it in own.constraints if isinstance(it, AllowedValues) for value in it.values]
        found = {"type": own.shape, "required": own.required, "default": own.default, "allowed": allowed}
        found |= {"update": own.update} if top else {}
        for aspect, value in found.items():
            if not agrees(aspect, value, theirs):
                yield f"{at}{name}: {aspect} is {json.dumps(value):.60}, not {json.dumps(theirs[aspect]):.60}"
        yield from property_differences(
            f"{at}{name}.", {"*": own.item} if own.item else own.fields or {}, theirs["inner"], top=False
        )


def agrees(aspect: str, value: Any, theirs: Mapping[str, Any]) -> bool:
    if aspect == "allowed":
        return set(value) == set(theirs["allowed"])
    if aspect == "default" and isinstance(value, bool):
        return str(value).lower() == str(theirs["default"]).lower()
    if aspect == "required":
        return bool(value == (theirs["required"] and theirs["default"] is None))
    return bool(value == theirs[aspect]) or (value in (Shape.ANY, Update.REPLACE) and not theirs["implemented"])


def main(pattern: str) -> int:
    python = Path(os.environ["LAB_BIN"]) / "python"
    schemas = json.loads(subprocess.run([python, "-c", DUMP], check=True, capture_output=True, text=True).stdout)
    chosen = {name: it for name, it in sorted(schemas.items()) if re.search(pattern, name)}
    found = [line for name, heats in chosen.items() for line in differences(name, heats)]
    lines = ON_PURPOSE.read_text().splitlines()
    meant = [line for line in lines if line.partition(": ")[0] in chosen]
    faults = [line for line in found if line not in meant] + [f"no longer so: {it}" for it in meant if it not in found]
    print(*faults, f"{len(chosen)} types, {len(meant)} differences on purpose, {len(faults)} others", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main("".join(sys.argv[1:])))
