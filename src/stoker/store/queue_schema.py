"""Installs and migrates Procrastinate's tables. It ships the scripts, and leaves it to its user to track them."""

from pathlib import Path

from procrastinate.schema import SchemaManager

from stoker.store.backend import StoreError
from stoker.store.database import Database
from stoker.store.postgres import Session

_MIGRATING_LOCK = int.from_bytes(b"queue")
_LAST_UNTRACKED = "03.04.00_50_post_add_retry_failed_job_procedure.sql"
"""Tables that have no `queue_migrations` beside them were made by Stoker 0.1, with Procrastinate 3.10."""


def migrate_queue(database: Database, schema: SchemaManager) -> None:
    """One script a transaction, since PostgreSQL cannot use an enum's new value until that is committed."""
    scripts = {path.name: path for path in sorted(Path(schema.get_migrations_path()).glob("*.sql"))}
    while True:
        with database.writing() as session:
            assert isinstance(session, Session)
            session.run(f"SELECT pg_advisory_xact_lock({_MIGRATING_LOCK})")
            _install(session, schema, list(scripts))
            applied = set(session.column("SELECT name FROM queue_migrations"))
            if unknown := applied - scripts.keys():
                message = f"the queue in {database.backend.name} was migrated by a newer Procrastinate ({max(unknown)})"
                raise StoreError(f"{message}. Upgrade the package procrastinate.")
            if not (name := min(scripts.keys() - applied, default=None)):
                return
            session.driver.execute(scripts[name].read_bytes())
            session.run("INSERT INTO queue_migrations VALUES (?)", name)


def _install(session: Session, schema: SchemaManager, scripts: list[str]) -> None:
    if _has_table(session, "queue_migrations"):
        return
    if _has_table(session, "procrastinate_jobs"):
        scripts = [name for name in scripts if name <= _LAST_UNTRACKED]
    else:
        session.driver.execute(schema.get_schema())
    session.run("CREATE TABLE queue_migrations (name VARCHAR NOT NULL PRIMARY KEY)")
    session.run_on("INSERT INTO queue_migrations SELECT unnest(ARRAY[{rows}])", [(name,) for name in scripts])


def _has_table(session: Session, name: str) -> bool:
    return session.column("SELECT to_regclass(?)", name) != [None]
