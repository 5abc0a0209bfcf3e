"""Writes `docs/reference/types` from the types' declarations. A test fails if it is out of date."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from stoker.reference.types import PropertyView, TypeView, describe_types
from stoker.resources.registry import built_in_names
from stoker.resources.unsupported import RETIRED, UNSUPPORTED

FOLDER = Path(__file__).parents[1] / "docs" / "reference" / "types"
_GENERATED = "<!-- Written by tools/write_type_reference.py. Change the declarations, not this file. -->"


def pages() -> dict[str, str]:
    families = defaultdict(list)
    for name in built_in_names():
        families["AWS" if name.startswith("AWS") else name.split("::")[1]] += describe_types(name)
    written = {f"{family.lower()}.md": _page(family, views) for family, views in families.items()}
    return {
        name: "\n\n".join([_GENERATED, *it]) + "\n" for name, it in {"README.md": _index(families), **written}.items()
    }


def _index(families: dict[str, list[TypeView]]) -> Iterator[str]:
    yield "# Type reference"
    yield (
        "`stoker types TYPE` shows the same. [Resource types](../resource-types.md) says where a type differs from "
        "Heat's.\nA type in *italics* is not tried on a real service: it has run on the sandbox alone."
    )
    rows = (
        (f"[{family}]({family.lower()}.md)", ", ".join(_short(it.name, family, it.tried) for it in views))
        for family, views in families.items()
    )
    yield _table(("Family", "Types"), rows)
    yield "## Retired"
    yield "As in Heat, these take any property, give null for any attribute, and make nothing. Stoker warns of each."
    yield ", ".join(f"`{name}`" for name in sorted(RETIRED))
    yield "## Not supported"
    yield "Heat has these, and Stoker refuses them by name."
    yield ", ".join(f"`{name}`" for name in sorted(UNSUPPORTED))


def _short(name: str, family: str, tried: bool) -> str:
    short = name.partition(f"{family}::")[2]
    return short if tried else f"*{short}*"


def _page(family: str, views: list[TypeView]) -> Iterator[str]:
    yield f"# {family}"
    for view in views:
        yield f"## {view.name}"
        notes = ["For administrators."] * view.admin + ["Not tried on a real service."] * (not view.tried)
        yield " ".join([view.description, *notes])
        if view.properties:
            yield _table(("Property", "Type", "Update", "Description"), map(_property_row, view.properties))
        if view.attributes:
            yield _table(("Attribute", "Description"), ((f"`{name}`", it) for name, it in view.attributes.items()))


def _property_row(view: PropertyView) -> tuple[str, ...]:
    notes = [view.description, *["Required."] * view.required]
    if view.default is not None:
        notes.append(f"Default: `{json.dumps(view.default)}`.")
    for label, values in (("One of", view.allowed), ("Formerly", view.formerly)):
        notes += [f"{label}: {', '.join(f'`{it}`' for it in values)}."] * bool(values)
    update = view.update if view.disruption == "none" else f"{view.update} ({view.disruption})"
    return f"`{view.name}`", view.type, update, " ".join(filter(None, notes))


def _table(heads: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in (heads, ("---",) * len(heads), *rows))
    return "\n".join(f"| {line} |" for line in lines)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.glob("*.md"):
        old.unlink()
    for file, text in pages().items():
        (FOLDER / file).write_text(text)
