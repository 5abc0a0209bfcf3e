"""The tables. Whatever a query needs is a column; the rest of each record is sealed in `body`."""

import hashlib
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Dialect,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.types import TypeEngine

from stoker.model.guests import Config, Credential, Deployment, Signal
from stoker.model.records import Clearance, Copy, Finding, Intent, Mark, Outline, Tombstone
from stoker.model.requests import Baseline, Edit, Hook, Request, SettledEdit, Snapshot

_LONGEST_NAME = 255


class _Name(TypeDecorator[str]):
    """Text that rows are found by. Odd text is kept as a digest: PostgreSQL takes no NUL, and indexes nothing long."""

    impl = String
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[str]:
        return String(collation="C" if dialect.name == "postgresql" else None)  # Both then sort by bytes.

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None or (
            len(value) <= _LONGEST_NAME and value.isascii() and "\0" not in value and value[:1] != "#"
        ):
            return value
        return "#" + hashlib.sha256(value.encode(errors="surrogatepass")).hexdigest()


metadata = MetaData()

# Every Stoker reads this table to learn the format, so it never changes.
about = Table(
    "about",
    metadata,
    Column("format", Integer, primary_key=True, autoincrement=False),
    Column("key_check", LargeBinary, nullable=False),
)

roots = Table(
    "roots",
    metadata,
    Column("id", _Name, primary_key=True),
    Column("project", _Name, nullable=False),
    Column("name", _Name),  # Null once the root is deleted, which frees the name.
    Column("epoch", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),  # Rises with every commit to the root or its records.
    Column("body", LargeBinary, nullable=False),
    UniqueConstraint("project", "name"),
)

events = Table(
    "events",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("root", _Name, nullable=False),
    Column("stack", _Name, nullable=False),
    Column("time", Float, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("by_root", "root", "id"),
    Index("by_stack", "stack", "id"),
    sqlite_autoincrement=True,  # Callers page by these numbers, so a purge must not free one.
)


def _keyed(name: str, *queried: Column[Any] | Index) -> Table:
    """A further column holds the record's field of that name."""
    return Table(
        name,
        metadata,
        Column("root", _Name, primary_key=True),
        Column("key", _Name, primary_key=True),
        Column("body", LargeBinary, nullable=False),
        *queried,
    )


def _of_copy() -> Column[str]:
    """A row with this column goes with its copy, whoever wrote it."""
    return Column("copy", _Name, index=True)


inputs = _keyed("inputs")

RECORDS: dict[type, Table] = {
    Copy: _keyed("copies"),
    Intent: _keyed("intents"),
    Tombstone: _keyed("tombstones"),
    Mark: _keyed("marks"),
    Finding: _keyed("findings"),
    Clearance: _keyed("clearances"),
    Outline: _keyed("outlines", Column("name", _Name, index=True), Column("deleted", Float), Index("by_id", "key")),
    Edit: _keyed("edits"),
    SettledEdit: _keyed("settled_edits"),
    Baseline: _keyed("baselines"),
    Hook: _keyed("hooks"),
    Request: _keyed("requests", Column("input", _Name)),
    Snapshot: _keyed("snapshots", Column("input", _Name)),
    Credential: _keyed("credentials", _of_copy(), Index("by_access_key", "key")),
    Signal: _keyed("signals", _of_copy(), Column("serial", BigInteger), Index("by_arrival", "root", "serial")),
    Config: _keyed("configs", _of_copy(), Index("by_config_id", "key")),
    Deployment: _keyed(
        "deployments",
        _of_copy(),
        Column("server", _Name, index=True),
        Column("config", _Name, index=True),
        Column("serial", BigInteger),
        Index("by_deployment_id", "key"),
        Index("by_answer", "root", "serial"),
    ),
}
