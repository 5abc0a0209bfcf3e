"""The steps from an older format to this one. CONTRIBUTING.md says how to add a format."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from stoker.store.migrator import Migrator

Migration: TypeAlias = Callable[[Migrator], None]


def _to_format_2(migrator: Migrator) -> None:
    roots: list[dict[str, Any]] = []
    outlines = [(root_id, it) for root_id, it in migrator.records("outlines") if it.get("parent")]
    suspended: defaultdict[str, list[str]] = defaultdict(list)
    for root_id, outline in outlines:
        if not outline.get("deleted") and _is_suspended(migrator, outline["key"], outline):
            suspended[root_id].append(outline["path"])

    def with_paths(root: dict[str, Any]) -> dict[str, Any]:
        roots.append(root)
        if paths := [""] if _is_suspended(migrator, root["id"], root) else suspended.get(root["id"]):
            root["suspended"] = paths
        # Format 1 did not say which paths were moved, so any may have been.
        return {**root, "arrived": [""], "departed": [""]} if root.pop("rearranged", False) else root

    damaged = [root_id for (root_id,) in migrator.rewrite("roots", with_paths)]  # Any of them may have a protection.
    migrator.run("ALTER TABLE roots ADD COLUMN protects INTEGER")
    migrator.run("CREATE INDEX by_protection ON roots (protects)")
    for root_id in (*damaged, *(root["id"] for root in roots if root.get("protected"))):
        migrator.run("UPDATE roots SET protects = 1 WHERE id = ?", root_id)
    migrator.rewrite("requests", lambda request: {**request, "heals": "approval" in request})
    text = migrator.dialect.name
    migrator.run(f"ALTER TABLE requests ADD COLUMN command {text}")
    migrator.run("ALTER TABLE requests ADD COLUMN reserved BIGINT")
    _end_what_commands_left(migrator, roots, outlines)
    migrator.run(f"CREATE TABLE planned_names (name {text} NOT NULL, uses BIGINT NOT NULL, PRIMARY KEY (name))")
    # Any of these stacks may have been made by a saved plan, which is spent.
    migrator.run("INSERT INTO planned_names SELECT DISTINCT name, 1 FROM roots WHERE name IS NOT NULL")
    _add_lookups(migrator, roots)
    _add_history(migrator, roots)
    columns = f"time FLOAT NOT NULL, key_file {text} NOT NULL, wiped INTEGER NOT NULL"
    migrator.run(f"CREATE TABLE key_changes ({columns}, PRIMARY KEY (time))")


def _add_lookups(migrator: Migrator, roots: list[dict[str, Any]]) -> None:
    """No copy or outline is at rest yet. So a tree's next operation reads them all, and fills in their columns."""
    text, blob = migrator.dialect.name, migrator.dialect.blob
    columns = {
        "roots": ["created FLOAT"],
        "events": [f"resource {text}", f"verb {text}", f"progress {text}"],
        "copies": [f"stack {text}", f"resource {text}", f"object {text}", "at_rest INTEGER"],
        "outlines": ["at_rest INTEGER"],
    }
    for table, column in ((table, column) for table, new in columns.items() for column in new):
        migrator.run(f"ALTER TABLE {table} ADD COLUMN {column}")
    migrator.run("UPDATE roots SET created = coalesce((SELECT min(time) FROM events WHERE root = roots.id), 0)")
    for root in roots:
        migrator.run("UPDATE roots SET created = ? WHERE id = ?", root.get("created", 0), root["id"])
    alike: defaultdict[tuple[str, str, str], list[int]] = defaultdict(list)
    for number, event in migrator.all_events():
        alike[migrator.tag(event["path"].rpartition("/")[2]), event["verb"], event["progress"]].append(number)
    for values, numbers in alike.items():
        migrator.run_for(
            "UPDATE events SET resource = ?, verb = ?, progress = ? WHERE id IN ({rows})", numbers, *values
        )
    keyed = f"root {text} NOT NULL, key {text} NOT NULL"
    migrator.run(f"CREATE TABLE links ({keyed}, term {text} NOT NULL, PRIMARY KEY (root, key, term))")
    migrator.run(f"CREATE TABLE shared_values ({keyed}, body {blob} NOT NULL, PRIMARY KEY (root, key))")
    for index in (
        "by_name ON roots (name)",
        "by_age ON roots (created, id) WHERE name IS NOT NULL",
        "by_age_in_project ON roots (project, created, id) WHERE name IS NOT NULL",
        "by_resource ON events (stack, resource, id)",
        "failures_by_root ON events (root, id) WHERE progress = 'FAILED'",
        "failures_by_stack ON events (stack, id) WHERE progress = 'FAILED'",
        "by_term ON links (root, term, key)",
        "by_place ON copies (root, stack, resource)",
        "by_object ON copies (object, root)",
        "restless_copies ON copies (root, key) WHERE at_rest IS NULL",
        "restless_outlines ON outlines (root, key) WHERE at_rest IS NULL",
    ):
        migrator.run(f"CREATE INDEX {index}")


def _add_history(migrator: Migrator, roots: list[dict[str, Any]]) -> None:
    """Each stored input becomes a revision, the one that was last reached first."""
    text, blob, counter = migrator.dialect.name, migrator.dialect.blob, migrator.dialect.counter
    keyed = f"root {text} NOT NULL, key {text} NOT NULL, body {blob} NOT NULL"
    for statement in (
        "ALTER TABLE roots ADD COLUMN checked FLOAT",
        "ALTER TABLE roots ADD COLUMN kept_until FLOAT",
        "CREATE INDEX by_expiry ON roots (kept_until) WHERE kept_until IS NOT NULL",
        "ALTER TABLE roots ADD COLUMN awaits_trust INTEGER",
        "CREATE INDEX awaiting_trust ON roots (project) WHERE awaits_trust IS NOT NULL",
        "ALTER TABLE inputs ADD COLUMN revision BIGINT",
        f"CREATE TABLE cancellations ({keyed}, PRIMARY KEY (root, key))",
        f"CREATE TABLE watches ({keyed}, due FLOAT, holder {text}, PRIMARY KEY (root, key))",
        "CREATE INDEX by_due_time ON watches (due)",
        f"CREATE TABLE revisions ({keyed}, revision BIGINT, PRIMARY KEY (root, key))",
        "CREATE INDEX by_number ON revisions (root, revision)",
        f"CREATE TABLE operations (id {counter}, root {text} NOT NULL, time FLOAT NOT NULL, body {blob} NOT NULL,"
        " revision BIGINT, reached BIGINT, moves INTEGER)",
        "CREATE INDEX operations_by_root ON operations (root, id)",
    ):
        migrator.run(statement)
    for root in roots:
        stored, settled = migrator.keys("inputs", root["id"]), root.get("settled_input")
        for number, key in enumerate(sorted(stored, key=lambda it: (it != settled, it != root.get("input"))), 1):
            migrator.run("UPDATE inputs SET revision = ? WHERE root = ? AND key = ?", number, root["id"], key)
        if settled in stored:
            time, epoch = root.get("created", 0), root["epoch"]
            entry = {"id": root["id"], "time": time, "verb": "CREATE", "user": root.get("owner", ""), "revision": 1}
            entry |= {"message": "as it was before it had a history", "status": "CREATE_COMPLETE", "reached": epoch}
            insert = "INSERT INTO operations (root, time, body, revision, reached) VALUES (?, ?, ?, 1, ?)"
            migrator.run(insert, root["id"], time, migrator.seal(entry), epoch)
    migrator.run("INSERT INTO revisions SELECT root, key, body, revision FROM inputs WHERE revision IS NOT NULL")


def _is_suspended(migrator: Migrator, stack_id: str, stack: dict[str, Any]) -> bool:
    """Format 1 had only the stack's status, which a check or a snapshot overwrote."""
    verb, passing = stack.get("verb"), ("CHECK", "SNAPSHOT")
    if verb in passing:
        verb = next((it["verb"] for it in migrator.events(stack_id) if it["verb"] not in passing), None)
    return verb == "SUSPEND"


def _end_what_commands_left(
    migrator: Migrator, roots: list[dict[str, Any]], outlines: list[tuple[str, dict[str, Any]]]
) -> None:
    """In format 1 a command stored no request, and its time-out or Ctrl-C left the nested stacks in progress."""
    requested = {root_id for root_id, _ in migrator.records("requests")}
    idle = {root["id"]: root for root in roots if root.get("epoch") and root["id"] not in requested}
    for root in filter(_is_in_progress, idle.values()):  # Its command was killed, or stops at its next commit.
        verb = root.get("verb", "CREATE")
        word = "destroy" if verb == "DELETE" or not root.get("input") else "heal" if root.get("healing") else "apply"
        command = f"stoker {word} {root['name']}"
        request = {"key": root["id"], "stack": root["id"], "path": "", "verb": verb, "time": root["updated"]}
        request |= {"terms": {}, "command": command, "first_epoch": root["epoch"] + 1, "taken": True}
        insert = "INSERT INTO requests (root, key, command, body) VALUES (?, ?, ?, ?)"
        migrator.run(insert, root["id"], root["id"], command, migrator.seal(request))
    for root_id, outline in outlines:
        if root_id in idle and not _is_in_progress(idle[root_id]) and _is_in_progress(outline):
            ended = migrator.seal({**outline, "progress": "FAILED", "reason": "interrupted"})
            migrator.run("UPDATE outlines SET body = ? WHERE root = ? AND key = ?", ended, root_id, outline["key"])


def _is_in_progress(stack: dict[str, Any]) -> bool:
    return bool(stack.get("progress", "IN_PROGRESS") == "IN_PROGRESS")


MIGRATIONS: tuple[Migration, ...] = (_to_format_2,)
"""The first leads from format 1 to format 2, and so on."""


def format_after(migrations: Sequence[Migration]) -> int:
    return 1 + len(migrations)
