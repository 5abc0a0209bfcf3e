"""Makes a state of the current format from the examples, and keeps it as text, so that later releases are held to it.

python tools/freeze_format.py
"""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from enum import Enum
from pathlib import Path
from typing import Any, get_args

from msgspec import NODEFAULT, Struct
from msgspec.structs import fields

from stoker import Source, Stoker
from stoker.store import tables
from stoker.store.codec import defaults
from stoker.store.migrations import MIGRATIONS, format_after
from stoker.store.postgres import PostgreSQL

PROJECT = Path(__file__).resolve().parent.parent
FORMATS = PROJECT / "tests/store/formats"
CURRENT = FORMATS / str(format_after(MIGRATIONS))


def shapes() -> str:
    """What a sealed record may hold. A default is part of the format, since a field that has it is left out."""
    return "".join(sorted({f"{line}\n" for kind in tables.KINDS.values() for line in _shape(kind)}))


def _shape(kind: Any) -> Iterator[str]:
    if isinstance(kind, type) and issubclass(kind, Struct):
        for field, default in zip(fields(kind), defaults(kind), strict=True):
            yield f"{kind.__name__}.{field.name}" + ("" if default is NODEFAULT else f" = {default!r}")
            yield from _shape(field.type)
    elif isinstance(kind, type) and issubclass(kind, Enum):
        yield from (f"{kind.__name__}: {member.value}" for member in kind)
    for inner in get_args(kind):
        yield from _shape(inner)


def _fill(state: Path, examples: Path) -> None:
    with Stoker("sandbox", state) as stoker:
        stoker.apply(stoker.plan("cluster", Source(examples / "cluster/cluster.yaml", parameters={"size": 2})))
        stoker.apply(stoker.plan("cluster", Source(parameters={"size": 1})))
        stoker.apply(stoker.plan("database", Source(examples / "database.yaml")))
        stoker.protect("cluster", "nodes/0")
        stoker.save_plan(stoker.plan("cluster", Source(parameters={"size": 2})), CURRENT / "plan.json")
        stoker.apply(stoker.plan("destroyed", Source(examples / "server.yaml")))
        stoker.apply(stoker.plan_destroy("destroyed"))


def _dump(file: Path) -> str:
    with closing(sqlite3.connect(file)) as database:
        marks = {name: database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")}
        lines = [*database.iterdump(), *(f"PRAGMA {name} = {value};" for name, value in marks.items() if value)]
    return "".join(f"{line}\n" for line in lines)


def main() -> None:
    for name in [name for name in os.environ if name.startswith("STOKER_")]:
        del os.environ[name]
    CURRENT.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _fill(folder / "state.db", shutil.copytree(PROJECT / "examples", folder / "examples"))
        shutil.copyfile(folder / "state.db.key", CURRENT / "test-key")
        (CURRENT / "sqlite.sql").write_text(_dump(folder / "state.db"))
        (CURRENT / "sandbox.sql").write_text(_dump(folder / "sandbox-state.db"))
    (CURRENT / "postgresql.sql").write_text("".join(f"{it};\n" for it in tables.schema(PostgreSQL.dialect)))
    (CURRENT / "records.txt").write_text(shapes())


if __name__ == "__main__":
    main()
