"""May this run on the stack now? The command, the watcher, the API and the console all ask here."""

from collections.abc import Callable
from enum import StrEnum

from msgspec import Struct

from stoker.engine.plan.guards import outdated_template
from stoker.engine.state.moves import protection
from stoker.engine.state.status import Statuses
from stoker.model.clock import utc_text
from stoker.model.errors import InputError, Problem
from stoker.model.paths import is_below, is_within
from stoker.model.records import Outline, Progress, Root, Verb
from stoker.model.refusals import InProgress, NotSupported
from stoker.model.requests import Request
from stoker.runner.root_lock import locked_out


class Work(StrEnum):
    """What is asked for."""

    APPLY = "apply"
    DESTROY = "destroy"
    """A command's two. Their plan was shown, and has passed the guards."""
    UPDATE = "update"
    DELETE = "delete"
    """Their counterparts in Heat's API."""
    HEAL = "heal"
    WATCH = "the watcher's heal"
    SCALE = "scale"
    SCALE_BY_SIGNAL = "scaling by signal"
    CHECK = "check"
    SUSPEND = "suspend"
    RESUME = "resume"
    SNAPSHOT = "snapshot"
    RESTORE = "restore"
    ABANDON = "abandon"
    CANCEL = "cancel"
    EXPIRE = "the delete of kept copies"
    RECORD = "a change of the records"
    """A command's check, mark or protect."""
    REARRANGE = "a move"
    """A command's move, adopt, release or import, which change what the stack has."""


def admit(statuses: Statuses, work: Work, stack: Outline | None = None) -> None:
    """Raises `InputError` if the work may not begin on the stack, which by default is the root."""
    root = statuses.ledger.root
    asked = _Asked(work, stack or Outline(key=root.id, name=root.name), root, statuses)
    for rule in _RULES[work]:
        rule(asked)


def in_progress(root: Root, name: str, request: Request) -> InProgress:
    """The refusal for the stack of this name, which a request is in the way of."""
    if request.command:
        return locked_out(root)
    who = f"a server has had {request.user or 'a caller'}'s {request.verb.lower()} since {utc_text(request.time)}"
    hint = "Wait for that to end. If no server runs, start one, or take its place with `stoker apply` or `destroy`."
    return InProgress(name, request.verb, who, hint)


class _Asked(Struct, frozen=True):
    work: Work
    stack: Outline
    root: Root
    statuses: Statuses

    def overlaps(self, path: str) -> bool:
        """Whether the path is the stack's own, or lies above or below it."""
        return is_within(path, self.stack.path) or is_within(self.stack.path, path)


def _alone(asked: _Asked) -> None:
    _refuse_requests(asked, lambda other: asked.overlaps(other.path))


def _no_command(asked: _Asked) -> None:
    _refuse_requests(asked, lambda other: False)


def _can_supersede(asked: _Asked) -> None:
    """It takes the place of what runs at or below its stack. An update can also share a walk with one above."""

    def is_in_the_way(other: Request) -> bool:
        if is_below(asked.stack.path, other.path):
            is_update = asked.work in (Work.UPDATE, Work.SCALE_BY_SIGNAL)
            return not (is_update and other.verb in (Verb.CREATE, Verb.UPDATE, Verb.CHECK))
        # The caller of an abandon has been given the objects already.
        return asked.overlaps(other.path) and other.abandons and other.verb is Verb.DELETE

    _refuse_requests(asked, is_in_the_way)


def _refuse_requests(asked: _Asked, is_in_the_way: Callable[[Request], bool]) -> None:
    for other in asked.statuses.requests:
        if other.command or is_in_the_way(other):  # A running command takes no other request.
            raise in_progress(asked.root, asked.stack.name, other)


def _not_being_deleted(asked: _Asked) -> None:
    statuses, stack = asked.statuses, asked.stack
    if statuses.of_stack(stack.key).verb is Verb.DELETE:
        hint = "Finish that with `stoker destroy`, or have `stoker apply` make again, empty, what is deleted."
        message = f"the stack {stack.name} is being deleted, so {asked.work} is not supported"
        raise NotSupported(message, "" if statuses.requests else hint)


def _not_suspended(asked: _Asked) -> None:
    if asked.root.verb is Verb.DELETE:  # A half-deleted stack cannot be resumed, so an apply is the only way back.
        return
    for path in filter(asked.overlaps, asked.root.suspended):
        what = f"the nested stack {path}" if path else f"the stack {asked.root.name}"
        hint = "Resume it first, with `openstack stack resume`."
        raise NotSupported(f"{what} is suspended, so {asked.work} is not supported", hint)


def _unprotected(asked: _Asked) -> None:
    """For a request that is answered without a plan, and that harms everything in its stack."""
    harm = "a restore could wipe it" if asked.work is Work.RESTORE else "this would delete it"
    for guarded in filter(asked.overlaps, asked.root.protected):
        raise InputError(protection(asked.root, max(guarded, asked.stack.path, key=len), guarded, harm))


def _no_unapplied_move(asked: _Asked) -> None:
    if asked.root.arrived or asked.root.departed:
        raise InputError(outdated_template(asked.root, f"and {asked.work} would go by that template"))


def _nothing_kept(asked: _Asked) -> None:
    if asked.root.kept_until is not None:
        message = f"the stack {asked.root.name} has old copies that are kept, which {asked.work} would leave unlisted"
        raise NotSupported(message, "Wait until they are deleted, or give them up with `stoker apply --delete-first`.")


def _has_input(asked: _Asked) -> None:
    if asked.root.input is None:
        message = f"the create of {asked.root.name} was rolled back, so there is nothing to {asked.work}"
        raise InputError(Problem(message, hint="Make it with `stoker apply -t FILE`."))


def _input_reached(asked: _Asked) -> None:
    """Or it would go on with an update that nobody has asked it to."""
    root, status = asked.root, asked.statuses.of_stack(asked.stack.key)
    if asked.work is Work.SCALE_BY_SIGNAL:
        is_unfinished = status.progress is Progress.FAILED and status.verb.converges and not root.is_settled
    elif asked.work is Work.WATCH:
        is_unfinished = not (root.is_settled or root.healing)
    else:
        is_unfinished = root.input != root.settled_input and not root.is_settled
    if is_unfinished:
        message = f"the last {status.verb.lower()} of {asked.stack.name} did not complete"
        raise InputError(Problem(message, hint="Finish that with `stoker apply` first."))


_UPDATE = _not_being_deleted, _not_suspended, _can_supersede
_ACTION = _not_being_deleted, _alone
_BY_STORED_INPUT = _not_being_deleted, _not_suspended, _alone, _no_unapplied_move, _has_input
_RULES: dict[Work, tuple[Callable[[_Asked], None], ...]] = {
    Work.APPLY: (_not_suspended, _can_supersede),
    Work.DESTROY: (_can_supersede,),
    Work.UPDATE: _UPDATE,
    Work.DELETE: (_can_supersede, _unprotected),
    Work.HEAL: _BY_STORED_INPUT,
    Work.WATCH: (*_BY_STORED_INPUT, _input_reached),
    Work.SCALE: (*_BY_STORED_INPUT, _input_reached),
    Work.SCALE_BY_SIGNAL: (*_UPDATE, _input_reached),
    Work.CHECK: _ACTION,
    Work.SUSPEND: _ACTION,
    Work.RESUME: _ACTION,
    Work.SNAPSHOT: _ACTION,
    Work.RESTORE: (*_UPDATE, _unprotected, _no_unapplied_move),
    Work.ABANDON: (_alone, _nothing_kept),
    Work.EXPIRE: _ACTION,
    Work.CANCEL: (_no_command,),
    Work.RECORD: (_no_command,),
    Work.REARRANGE: (_alone,),
}
