"""The steps from an older format to this one. CONTRIBUTING.md says how to add a format."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from stoker.store.migrator import Migrator

Migration: TypeAlias = Callable[[Migrator], None]


def _to_format_2(migrator: Migrator) -> None:
    protecting: list[str] = []

    suspended: defaultdict[str, list[str]] = defaultdict(list)
    for root_id, outline in migrator.records("outlines"):
        if outline.get("verb") == "SUSPEND" and not outline.get("deleted"):
            suspended[root_id].append(outline.get("path", ""))

    def with_paths(root: dict[str, Any]) -> dict[str, Any]:
        if paths := [""] if root.get("verb") == "SUSPEND" else suspended.get(root["id"]):
            root["suspended"] = paths
        protecting.extend([root["id"]] if root.get("protected") else ())
        # Format 1 did not say which paths were moved, so any may have been.
        return {**root, "arrived": [""], "departed": [""]} if root.pop("rearranged", False) else root

    damaged = migrator.rewrite("roots", with_paths)
    protecting.extend(root_id for (root_id,) in damaged)  # Any of them may have a protection.
    migrator.run("ALTER TABLE roots ADD COLUMN protects INTEGER")
    migrator.run("CREATE INDEX by_protection ON roots (protects)")
    for root_id in protecting:
        migrator.run("UPDATE roots SET protects = 1 WHERE id = ?", root_id)
    migrator.rewrite("requests", lambda request: {**request, "heals": "approval" in request})
    text = migrator.dialect.name
    migrator.run(f"ALTER TABLE requests ADD COLUMN command {text}")
    migrator.run(f"CREATE TABLE planned_names (name {text} NOT NULL, uses BIGINT NOT NULL, PRIMARY KEY (name))")
    # Any of these stacks may have been made by a saved plan, which is spent.
    migrator.run("INSERT INTO planned_names SELECT DISTINCT name, 1 FROM roots WHERE name IS NOT NULL")


MIGRATIONS: tuple[Migration, ...] = (_to_format_2,)
"""The first leads from format 1 to format 2, and so on."""


def format_after(migrations: Sequence[Migration]) -> int:
    return 1 + len(migrations)
