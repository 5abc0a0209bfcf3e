"""The steps from an older format to this one. CONTRIBUTING.md says how to add a format."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from stoker.store.migrator import Migrator

Migration: TypeAlias = Callable[["Migrator"], None]

MIGRATIONS: tuple[Migration, ...] = ()
"""The first leads from format 1 to format 2, and so on."""


def format_after(migrations: Sequence[Migration]) -> int:
    return 1 + len(migrations)
