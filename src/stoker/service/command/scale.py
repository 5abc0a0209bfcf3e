"""Plans a group's resize: an update of the group's own stack, in which the members that stay are frozen."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from stoker.engine.state.group_members import members
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options, Scope
from stoker.engine.state.status import shown_copies
from stoker.model.errors import InputError, Problem, suggest
from stoker.model.paths import relative
from stoker.model.records import Copy, Record
from stoker.resources.context import StepFailed
from stoker.resources.holder import HolderType
from stoker.resources.holder_notes import data_with
from stoker.resources.registry import kind_of
from stoker.runner.admission import Work
from stoker.service.command.operations import disruption
from stoker.service.command.workspace import Workspace
from stoker.service.common import find_stack
from stoker.service.common.planning import LocalPlan, make_plan


async def plan_scale(
    workspace: Workspace,
    name: str,
    path: str,
    size: int,
    remove: Sequence[str] = (),
    max_disruption: str | None = None,
    *,
    list_unchanged: bool = True,
) -> LocalPlan:
    """Plans a group's new size, without the members in `remove`."""
    stack = await workspace.open(name, in_part=not list_unchanged)
    stack.admit(Work.SCALE)
    group = _resized(stack.ledger, path, size, remove)
    scope = Scope.of_resize(group.path, workspace.clock.now())
    options = Options(scope=scope, max_disruption=disruption(max_disruption), visits_all=False)
    arguments = group.path, str(size)
    assumed: list[Record] = [group]
    if outline := stack.ledger.outline_of(group):  # Its members no longer follow its record.
        assumed.append(replace(outline, diverged=True))
    wanted = stack.stored_input()
    return await make_plan(
        stack, Work.SCALE, wanted, options, assumed=assumed, arguments=arguments, list_unchanged=list_unchanged
    )


def _resized(ledger: Ledger, path: str, size: int, remove: Iterable[str]) -> Copy:
    """The group's record, changed so that the plan gives the group this size."""
    holder = find_stack.find_copies(ledger, [path])[0]
    kind = kind_of(holder)
    if not isinstance(kind, HolderType) or not kind.resizable:
        groups = [it.path for it in shown_copies(ledger).values() if getattr(kind_of(it), "resizable", False)]
        raise InputError(Problem(f"{holder.path} is no group that can be scaled", hint=suggest(path, groups)))
    if size < 0:
        raise InputError(Problem("a group's size must be 0 or more"))
    leaving = _member_names(ledger, holder, remove)
    try:
        return replace(holder, data=data_with(holder, child=kind.resized(holder, size, leaving)))
    except StepFailed as error:
        raise InputError(Problem(f"{holder.path}: {error}", hint="Change that in the template.")) from None


def _member_names(ledger: Ledger, holder: Copy, given: Iterable[str]) -> list[str]:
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
