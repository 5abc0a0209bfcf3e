"""The tables. Whatever a query needs is a column; the rest of each record is sealed in `body`."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from stoker.model.guests import Config, Credential, Deployment, Signal
from stoker.model.history import HistoryEntry
from stoker.model.records import Clearance, Copy, Event, Finding, Input, Intent, Mark, Outline, Root, Tombstone
from stoker.model.requests import Baseline, Cancellation, Edit, Hook, Request, SettledEdit, Snapshot
from stoker.model.watching import Watch


class Dialect(NamedTuple):
    """What differs between the kinds of database."""

    name: str
    """The type of text, which sorts by bytes."""
    blob: str
    counter: str
    """A primary key that never gives a number twice. Callers page by these, so a purge must not free one."""
    for_update: str
    tables: str
    """The query for their names."""


_UNKEYED = (
    # Every Stoker reads this table to learn the format, so it never changes.
    "CREATE TABLE about (format INTEGER NOT NULL, key_check {blob} NOT NULL, PRIMARY KEY (format))",
    # A deleted root has no name, which frees that. Its revision rises with every commit to it or its records.
    "CREATE TABLE roots (id {name} NOT NULL, project {name} NOT NULL, name {name}, epoch BIGINT NOT NULL,"
    " revision BIGINT NOT NULL, body {blob} NOT NULL, protects INTEGER, created FLOAT, checked FLOAT, kept_until FLOAT,"
    " awaits_trust INTEGER, PRIMARY KEY (id), UNIQUE (project, name))",
    "CREATE INDEX by_protection ON roots (protects)",
    "CREATE INDEX by_expiry ON roots (kept_until) WHERE kept_until IS NOT NULL",
    "CREATE INDEX awaiting_trust ON roots (project) WHERE awaits_trust IS NOT NULL",
    "CREATE INDEX by_name ON roots (name)",
    "CREATE INDEX by_age ON roots (created, id) WHERE name IS NOT NULL",
    "CREATE INDEX by_age_in_project ON roots (project, created, id) WHERE name IS NOT NULL",
    "CREATE TABLE events (id {counter}, root {name} NOT NULL, stack {name} NOT NULL, time FLOAT NOT NULL,"
    " body {blob} NOT NULL, resource {name}, verb {name}, progress {name})",
    "CREATE INDEX by_root ON events (root, id)",
    "CREATE INDEX by_stack ON events (stack, id)",
    "CREATE INDEX by_resource ON events (stack, resource, id)",
    "CREATE INDEX failures_by_root ON events (root, id) WHERE progress = 'FAILED'",
    "CREATE INDEX failures_by_stack ON events (stack, id) WHERE progress = 'FAILED'",
    # See `store/history.py`.
    "CREATE TABLE operations (id {counter}, root {name} NOT NULL, time FLOAT NOT NULL, body {blob} NOT NULL,"
    " revision BIGINT, reached BIGINT, moves INTEGER)",
    "CREATE INDEX operations_by_root ON operations (root, id)",
    # See `store/links.py`.
    "CREATE TABLE links"
    " (root {name} NOT NULL, key {name} NOT NULL, term {name} NOT NULL, PRIMARY KEY (root, key, term))",
    "CREATE INDEX by_term ON links (root, term, key)",
    # The names for which the plan of a create was saved. Such a plan is spent once `uses` rises.
    "CREATE TABLE planned_names (name {name} NOT NULL, uses BIGINT NOT NULL, PRIMARY KEY (name))",
    # See `store/key_change.py`.
    "CREATE TABLE key_changes"
    " (time FLOAT NOT NULL, key_file {name} NOT NULL, wiped INTEGER NOT NULL, PRIMARY KEY (time))",
)
_COLUMN_TYPES = {
    "serial": "BIGINT",
    "revision": "BIGINT",
    "deleted": "FLOAT",
    "at_rest": "INTEGER",
    "reserved": "BIGINT",
    "due": "FLOAT",
}
_SEARCHED = ("name", "copy", "server", "config")


class Table(NamedTuple):
    """One whose rows have a `root`, a `key` and a `body`."""

    name: str
    columns: tuple[str, ...] = ()
    """Each holds the record's field of that name. A row with a `copy` goes with that, whoever wrote it."""
    indexes: Mapping[str, str] = {}
    tagged: Mapping[str, str] = {}
    """Further columns, each with the field whose digest it holds, since that may be secret."""
    shares: tuple[str, ...] = ()
    """The fields whose large values are stored once: see `store/shared_values.py`."""
    rests: bool = False
    """It has the column `at_rest`. A row in which that is null is read whenever its tree is, and others on demand."""
    further: tuple[str, ...] = ()
    """Columns that no record has, and that a record's write leaves alone."""

    def link_key(self, key: str) -> str:
        """The key of a record's links. Those of copies are joined with their table."""
        return key if self.name == "copies" else f"{self.name}:{key}"

    @property
    def all_columns(self) -> tuple[str, ...]:
        return (*self.columns, *self.tagged, *["at_rest"] * self.rests)


INPUTS = Table("inputs", ("revision",), shares=("files", "parameters"))
REVISIONS = Table("revisions", ("revision",), {"by_number": "root, revision"}, shares=("files", "parameters"))
SHARED_VALUES = Table("shared_values")

RECORDS: dict[type, Table] = {
    Copy: Table(
        "copies",
        ("stack",),
        {"by_place": "root, stack, resource", "by_object": "object, root"},
        tagged={"resource": "name", "object": "id"},
        shares=("properties", "metadata", "attributes", "live", "data"),
        rests=True,
    ),
    Intent: Table("intents"),
    Tombstone: Table("tombstones"),
    Mark: Table("marks"),
    Finding: Table("findings"),
    Clearance: Table("clearances"),
    Outline: Table("outlines", ("name", "deleted"), {"by_id": "key"}, shares=("resources", "given"), rests=True),
    Edit: Table("edits"),
    SettledEdit: Table("settled_edits"),
    Baseline: Table("baselines", shares=("notes",)),
    Hook: Table("hooks"),
    Cancellation: Table("cancellations"),
    Request: Table("requests", ("input", "command"), further=("reserved",)),
    Snapshot: Table("snapshots", ("input",)),
    Watch: Table("watches", indexes={"by_due_time": "due"}, further=("due", "holder")),  # See `store/watches.py`.
    Credential: Table("credentials", ("copy",), {"by_access_key": "key"}),
    Signal: Table("signals", ("copy", "serial"), {"by_arrival": "root, serial"}),
    Config: Table("configs", ("copy",), {"by_config_id": "key"}, shares=("body", "inputs")),
    Deployment: Table(
        "deployments",
        ("copy", "server", "config", "serial"),
        {"by_deployment_id": "key", "by_answer": "root, serial"},
        shares=("input_values",),
    ),
}
KINDS: dict[str, type] = {
    "roots": Root,
    "events": Event,
    "operations": HistoryEntry,
    INPUTS.name: Input,
    REVISIONS.name: Input,
    **{table.name: kind for kind, table in RECORDS.items()},
}
"""By a table's name, the class of its records."""
OF_A_ROOT = (
    "links",
    "operations",
    INPUTS.name,
    REVISIONS.name,
    SHARED_VALUES.name,
    *(it.name for it in RECORDS.values()),
)
"""The tables that have a root's rows, besides its events."""


def schema(dialect: Dialect) -> Iterator[str]:
    """The statements that make an empty state."""
    yield from (statement.format(**dialect._asdict()) for statement in _UNKEYED)
    for table in (INPUTS, REVISIONS, SHARED_VALUES, *RECORDS.values()):
        own = f"root {dialect.name} NOT NULL, key {dialect.name} NOT NULL, body {dialect.blob} NOT NULL"
        further = "".join(
            f", {name} {_COLUMN_TYPES.get(name, dialect.name)}" for name in (*table.all_columns, *table.further)
        )
        yield f"CREATE TABLE {table.name} ({own}{further}, PRIMARY KEY (root, key))"
        searched = {f"ix_{table.name}_{name}": name for name in table.columns if name in _SEARCHED}
        for index, columns in {**searched, **table.indexes}.items():
            yield f"CREATE INDEX {index} ON {table.name} ({columns})"
        if table.rests:
            yield f"CREATE INDEX restless_{table.name} ON {table.name} (root, key) WHERE at_rest IS NULL"
