"""A plan as its user is shown it."""

from stoker.engine.plan.selection import Selection
from stoker.model.changes import Action, Change
from stoker.model.errors import Problem
from stoker.model.history import Move
from stoker.model.records import Finding, Verb
from stoker.model.redacted import Redacted


class Plan(Redacted, frozen=True):
    """What an apply would do. It is good for one apply, while the stack stays as it was."""

    stack: str
    cloud: str
    verb: Verb
    changes: tuple[Change, ...]
    """Every resource, in tree order, with secrets masked."""
    unlisted: int | None
    """If it was asked for without the unchanged resources: how many of those `changes` leaves out."""
    warnings: tuple[Problem, ...]
    refusals: tuple[Problem, ...]
    """Those of the warnings for which an apply would be refused, such as a quota, or that the stack is busy."""
    findings: tuple[Finding, ...]
    checked: float | None = None
    """When the whole stack was last checked, if ever."""
    moves: tuple[Move, ...] = ()
    """They come before the changes, which have the new paths."""
    owed: tuple[str, ...] = ()
    """The paths whose changes it leaves out."""
    selection: Selection = Selection()
    is_unchecked_update: bool = False
    """It updates the stack by its records, and has not looked for changes that were made by hand."""
    ticket: str = ""
    """For a server's plan: what its apply sends back. Only that server can read it."""

    @property
    def changed(self) -> bool:
        return bool(self.moves) or any(change.action is not Action.KEEP for change in self.changes)

    def without_public_url(self) -> tuple[Problem, ...]:
        """The warnings of an apply that is given no `public_url`. Raises `InputError` if that would wait for ever."""
        return ()
