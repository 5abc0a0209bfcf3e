"""What an import of many stacks is asked for, and what came of each."""

from enum import StrEnum

from msgspec import Struct

from stoker.model.errors import Problem


class ImportOptions(Struct, frozen=True, kw_only=True):
    all_projects: bool = False
    projects: tuple[str, ...] = ()
    """Only these, by name or id. Like `all_projects`, that needs an administrator."""
    only: tuple[str, ...] = ()
    """Only the stacks with these names or ids."""
    dry_run: bool = False
    retire: bool = False

    @property
    def is_for_others(self) -> bool:
        return self.all_projects or bool(self.projects)


class ImportOutcome(StrEnum):
    READY = "ready"
    """In a dry run: it would be imported."""
    IMPORTED = "imported"
    ALREADY = "already imported"
    REFUSED = "refused"
    """It is not imported, and Heat's stack is as it was."""


class ImportedStack(Struct, frozen=True, kw_only=True):
    name: str
    id: str
    project: str
    owner: str
    outcome: ImportOutcome
    retired: bool = False
    problems: tuple[Problem, ...] = ()
    """Why it is not imported, or else why it is not retired."""
    warnings: tuple[Problem, ...] = ()
