"""Whether a stack's state allows a request."""

from stoker.engine.state.moves import protection
from stoker.model.errors import InputError
from stoker.model.paths import is_below, is_within
from stoker.model.records import Outline, Verb
from stoker.model.refusals import Busy, Missing, NotSupported
from stoker.service.server.core.tree_cache import TreeView

_JOINABLE = (Verb.CREATE, Verb.UPDATE, Verb.CHECK)
"""What may be under way above a nested stack that is updated by its own id."""


def alive(view: TreeView, stack: str) -> Outline:
    outline = view.outline(stack)
    if outline is None or outline.deleted or view.root.is_deleted:
        raise missing_stack(outline.name if outline else stack)
    return outline


def missing_stack(name: str) -> Missing:
    return Missing(f"The Stack ({name}) could not be found.")


def busy(name: str, verb: Verb) -> Busy:
    return Busy(f"Stack {name} already has an action ({verb}) in progress.")


def refuse_protected(view: TreeView, outline: Outline, deed: str) -> None:
    """For a request that is answered without a plan, and that harms everything in its stack."""
    for guarded in view.root.protected:
        if is_within(guarded, outline.path) or is_within(outline.path, guarded):
            raise InputError(protection(view.root, max(guarded, outline.path, key=len), guarded, deed))


def admit(view: TreeView, outline: Outline, verb: Verb, *, alone: bool = False) -> None:
    """An update or a delete supersedes what is under way. Anything else, or whatever must be `alone`, may not."""
    name, status = outline.name, view.statuses.of_stack(outline)[0]
    if verb is not Verb.DELETE and (status.verb is Verb.DELETE or view.statuses.is_half_deleted(outline.key)):
        raise NotSupported(f"the stack {name} is being deleted, so {verb.lower()} is not supported")
    if verb in (Verb.UPDATE, Verb.RESTORE) and status.verb is Verb.SUSPEND:
        raise NotSupported(f"the stack {name} is suspended, so {verb.lower()} is not supported", "Resume it first.")
    for other in view.ledger.requests.values():
        if is_below(outline.path, other.path):
            is_in_the_way = not (verb is Verb.UPDATE and other.verb in _JOINABLE)
        else:
            is_handed_out = other.abandons and other.verb is Verb.DELETE  # Its objects are the caller's already.
            is_in_the_way = is_within(other.path, outline.path) and (alone or is_handed_out or not verb.converges)
        if is_in_the_way and other.verb is not Verb.DISCARD:
            raise busy(name, other.verb)
