"""The statements on one root's rows. Each is built once, since that costs more than running it does.

They are given the root as `root_id` and `root_project`.
"""

from functools import cache
from importlib import import_module
from typing import Any

from sqlalchemy import Delete, Select, Table, bindparam, select, union

from stoker.model.requests import Request, Snapshot
from stoker.store.tables import RECORDS, inputs, roots

_ROOT_ID = bindparam("root_id", type_=roots.c.id.type)
_IS_ROOT = (roots.c.id == _ROOT_ID) & (roots.c.project == bindparam("root_project"))
_ID_IF_IN_PROJECT = select(roots.c.id).where(_IS_ROOT)
_USERS_OF_INPUTS = [RECORDS[kind].c for kind in (Request, Snapshot)]

LOCK = _ID_IF_IN_PROJECT.with_for_update()
ROOT = select(roots.c.body, roots.c.revision).where(_IS_ROOT)
REVISE = roots.update().where(_IS_ROOT).values(revision=roots.c.revision + 1)
REVISE_IF_HELD = REVISE.where(roots.c.epoch == bindparam("held_at"))
DROP_UNUSED_INPUTS = inputs.delete().where(
    inputs.c.root == _ROOT_ID,
    inputs.c.key.not_in(bindparam("own", expanding=True)),
    inputs.c.key.not_in(
        union(*(select(it.input).where(it.root == _ROOT_ID, it.input.is_not(None)) for it in _USERS_OF_INPUTS))
    ),
)


@cache
def owned(table: Table, *columns: str) -> Select[Any]:
    """The bodies of the root's rows that have the given value in each of these columns."""
    matches = (table.c[name] == bindparam(name) for name in columns)
    return select(table.c.body).where(table.c.root == _ID_IF_IN_PROJECT.scalar_subquery(), *matches)


@cache
def any_owned(table: Table) -> Select[Any]:
    return owned(table).limit(1)


@cache
def in_order(table: Table, *columns: str, deleted: bool) -> Select[Any]:
    query = owned(table, *columns).order_by(*(table.c[name] for name in ("serial", "key") if name in table.c))
    return query if deleted or "deleted" not in table.c else query.where(table.c.deleted.is_(None))


@cache
def newer(table: Table) -> Select[Any]:
    return owned(table).where(table.c.serial > bindparam("serial")).order_by(table.c.serial)


def insert(dialect: str, table: Table) -> Any:
    """Each dialect has its own class for ON CONFLICT."""
    return import_module(f"sqlalchemy.dialects.{dialect}").insert(table)


@cache
def upsert(dialect: str, table: Table) -> Any:
    statement = insert(dialect, table)
    changed = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
    return statement.on_conflict_do_update(index_elements=table.primary_key, set_=changed)


@cache
def drop(table: Table) -> Delete:
    return table.delete().where(table.c.root == _ROOT_ID, table.c.key == bindparam("gone"))
