"""Plans a group's resize: an update of the group's own stack, in which the members that stay are frozen."""

from collections.abc import Iterable

from msgspec.structs import replace

from stoker.engine.state.group_members import members
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options, Scope
from stoker.model.errors import InputError, Problem, suggest
from stoker.model.paths import relative
from stoker.model.records import Copy, Verb
from stoker.resources.base import StepFailed
from stoker.resources.holder import HolderType
from stoker.resources.registry import kind_of
from stoker.service.common import find_stack
from stoker.service.common.planning import refuse_if_rearranged


def resized(ledger: Ledger, path: str, size: int, remove: Iterable[str]) -> Copy:
    """The group's record, such that it is next opened with this size."""
    root = ledger.root
    refuse_if_rearranged(root)
    if root.input is None or root.input != root.settled_input or root.verb is Verb.DELETE:
        hint = "Finish that with `stoker apply` first."
        raise InputError(Problem(f"the last {root.verb.lower()} of {root.name} did not complete", hint=hint))
    holder = find_stack.find_copies(ledger, [path])[0]
    kind = kind_of(holder)
    if not isinstance(kind, HolderType) or not kind.resizable:
        groups = [it.path for it in ledger.copies.values() if getattr(kind_of(it), "resizable", False)]
        raise InputError(Problem(f"{holder.path} is no group that can be scaled", hint=suggest(path, groups)))
    if size < 0:
        raise InputError(Problem("a group's size must be 0 or more"))
    leaving = _named(ledger, holder, remove)
    try:
        return replace(holder, data={**holder.data, "child": kind.resized(holder, size, leaving)})
    except StepFailed as error:
        raise InputError(Problem(f"{holder.path}: {error}", hint="Change that in the template.")) from None


def focused(holder: Copy, now: float, options: Options) -> Options:
    return replace(options, scope=Scope(focus={holder.path: now}, resizing=frozenset({holder.path}), only_size=True))


def _named(ledger: Ledger, holder: Copy, given: Iterable[str]) -> list[str]:
    """A member may be given by its name, its path, or the id of anything in it."""
    found = members(ledger, holder, frozenset())
    by_reference = {reference: name for name, member in found.items() for reference in member.references}
    names = []
    for it in given:
        inner = ledger.with_id(it)
        name = relative(it.strip("/"), holder.path)
        if name not in found:
            name = by_reference.get(it) or (relative(inner.path, holder.path).partition("/")[0] if inner else it)
        if name not in found or (inner and it not in found and holder not in ledger.holders(inner)):
            raise InputError(Problem(f"{holder.path} has no member '{it}'", hint=suggest(it, found)))
        names.append(name)
    return names
