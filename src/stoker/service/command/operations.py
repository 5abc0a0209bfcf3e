"""The use cases that plan an operation, and the one that applies a plan."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from stoker.cloud import SandboxTransport
from stoker.engine.plan import planner
from stoker.engine.plan.selection import Selection
from stoker.engine.state.events import Listener
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Heal, Options, Update, Validate
from stoker.engine.state.status import Statuses
from stoker.engine.state.world import World
from stoker.inputs.files import Given
from stoker.inputs.unmasking import current_values, has_mask, unmasked
from stoker.model.ages import check_keep_old
from stoker.model.changes import Disruption
from stoker.model.errors import InputError, Problem, suggest
from stoker.model.records import Input, Mark, Root, Terms, Verb
from stoker.runner.admission import Work
from stoker.runner.operation import PlannedOperation
from stoker.service.command import records
from stoker.service.command.history import equivalent_revision, read_revision
from stoker.service.command.plan_apply import Choices, plan_apply
from stoker.service.command.plan_moves import Entries, doubtful_entries, due_moves, entries_to_remember, undoing_moves
from stoker.service.command.workspace import Workspace
from stoker.service.common.find_stack import check_name, find_copies
from stoker.service.common.marks import copies_to_mark
from stoker.service.common.planning import LoadedStack, LocalPlan, make_plan
from stoker.service.common.views import StackView, view_of
from stoker.store import LOCAL, Overtaken
from stoker.template import Bundle
from stoker.template.clients import with_kept_values


async def validate(world: World, given: Given, *, offline: bool) -> tuple[Problem, ...]:
    """It needs no state. Returns the warnings."""
    ledger = Ledger(Root(id="", project=LOCAL, name="", cloud=""))
    bundle = Bundle(given.onto(), world.limits)
    return (await planner.plan(world, ledger, bundle, Options(Validate(offline)))).warnings


async def plan(
    workspace: Workspace,
    name: str,
    given: Given,
    delete_first: Sequence[str] = (),
    refresh_names: bool = False,
    max_disruption: str | None = None,
    *,
    list_unchanged: bool = True,
    check: bool = False,
    revision: int | None = None,
    moves: Entries | None = None,
    only: Sequence[str] = (),
    skip: Sequence[str] = (),
    keep_old: float | None = None,
) -> LocalPlan:
    """Plans a create, an update or a resume. Input without a template overlays the stored one, or `revision`."""
    check_keep_old(keep_old)
    if revision is not None and (given.template or moves is not None):
        raise InputError(Problem("--revision has its own template and moves", hint="Leave out -t and --moves."))
    entries, only, skip = moves or [], tuple(only), tuple(skip)
    in_part = not (list_unchanged or check or entries or only or skip or revision)
    stack, wanted = await open_with_input(workspace, name, given, in_part=in_part, revision=revision)
    ledger = stack.ledger
    options = Options(
        Update(stored_template=given.template is None and revision is None),
        delete_first=_paths(ledger, delete_first),
        refresh_names=refresh_names,
        max_disruption=disruption(max_disruption),
        # Or it would not show the warnings of the templates that it skips.
        visits_all=ledger.root.has_warnings or bool(entries or only or skip),
        keep_old=keep_old,
        revision=revision,
    )
    options = workspace.restricted(options)
    if not revision and ledger.root.kept_until is not None:
        options = replace(options, revision=equivalent_revision(stack.store, ledger.root, wanted, workspace.limits))
    selection = Selection(*(tuple(sorted(_paths(ledger, it))) for it in (only, skip)))
    due = undoing_moves(stack, revision) if revision else due_moves(stack, entries) if entries else []
    choices = Choices(check, due, selection)
    try:
        planned = await plan_apply(stack, wanted, options, choices, list_unchanged=list_unchanged)
    except Overtaken:  # An operation has begun meanwhile, which does not keep anybody from planning.
        planned = await plan_apply(await workspace.open(ledger.root), wanted, options, choices)
    done = tuple(it for it in ledger.root.moves_done if it.reversed() not in due)
    done = entries_to_remember(planned, entries) if entries else done
    warnings = *planned.warnings, *doubtful_entries(planned, entries)
    return replace(planned, warnings=warnings, operation=replace(planned.operation, moves_done=done))


async def plan_heal(
    workspace: Workspace,
    name: str,
    paths: Sequence[str] = (),
    delete_first: Sequence[str] = (),
    max_disruption: str | None = None,
    *,
    record: bool = True,
) -> LocalPlan:
    """Checks the stack, and plans to mend what is wrong or marked. The paths count as marked.

    Without `record`, its findings are stored only if it is applied.
    """
    stack = await workspace.open(name)
    stack.admit(Work.HEAL)
    ledger = stack.ledger
    marks = [Mark(copy.key) for shown in find_copies(ledger, paths) for copy in copies_to_mark(ledger, shown)]
    options = Options(Heal(), delete_first=_paths(ledger, delete_first), max_disruption=disruption(max_disruption))
    findings = await (records.record_findings(workspace, stack) if record else stack.look())
    assumed = [*marks, *(() if record else findings)]
    return await make_plan(stack, Work.HEAL, stack.stored_input(), options, assumed=assumed, findings=findings)


async def plan_destroy(workspace: Workspace, name: str, max_disruption: str | None = None) -> LocalPlan:
    """Plans the delete of a stack and of everything in it."""
    options = Options(max_disruption=disruption(max_disruption))
    return await make_plan(await workspace.open(name), Work.DESTROY, None, options)


async def apply(
    workspace: Workspace,
    plan: LocalPlan,
    terms: Terms,
    public_url: str | None = None,
    on_event: Listener | None = None,
    message: str = "",
    guest_answers: Mapping[str, Mapping[str, Any]] | None = None,
) -> StackView | None:
    """With `guest_answers`, even if empty, the guests are played."""
    planned = plan.operation
    if guest_answers is not None:
        planned, public_url = _with_played_guests(workspace, planned, guest_answers, public_url)
    ledger = await workspace.runner.run(planned, terms, public_url and public_url.rstrip("/"), on_event, message)
    statuses = Statuses(ledger, command_gone=True)
    return None if plan.verb is Verb.DELETE else view_of(statuses, with_resources=plan.unlisted is None)


def _with_played_guests(
    workspace: Workspace, planned: PlannedOperation, answers: Mapping[str, Mapping[str, Any]], public_url: str | None
) -> tuple[PlannedOperation, str]:
    from stoker.service.guests.played import PUBLIC_URL, with_played_guests

    check_guests_can_be_played(workspace)
    world = with_played_guests(planned.world, workspace.guest_service(), answers)
    return replace(planned, world=world), public_url or PUBLIC_URL


def check_guests_can_be_played(workspace: Workspace) -> None:
    if not isinstance(workspace.login.transport(), SandboxTransport):
        hint = "Give real guests --public-url, or try the change with `stoker rehearse`."
        raise InputError(Problem("guests can be played only on the sandbox", hint=hint))


async def log_in_for(plan: LocalPlan) -> None:
    """Logs in if the plan needs the cloud. That may ask for a password."""
    if plan.operation.plan.needs_cloud:
        await plan.operation.world.cloud.account()


async def open_with_input(
    workspace: Workspace, name: str, given: Given, *, in_part: bool = False, revision: int | None = None
) -> tuple[LoadedStack, Input]:
    """With a template, the stack need not exist. Without one, this overlays the revision or the stored input."""
    store, limits = workspace.store, workspace.limits
    if given.template is None or workspace.stacks.holding(name):
        root = workspace.stacks.find(name)
    else:
        check_name(name)
        root = workspace.stacks.named(name) or await workspace.new_root(name)
    stack = await workspace.open(root, in_part=in_part)
    root = stack.ledger.root
    inputs = {key: store.input(root, key) for key in dict.fromkeys((root.input, root.settled_input)) if key}
    stored = inputs.get(root.input or "")
    base = stored if revision is None else read_revision(store, root, revision)[1]
    wanted = given.onto(base)
    if has_mask(wanted):
        wanted = unmasked(wanted, current_values(stored, limits), limits)
    if revision and wanted == base:  # It has the values that its objects had then.
        return stack, wanted
    return stack, with_kept_values(wanted, list(inputs.values()), limits)


def disruption(most: str | None) -> Disruption:
    try:
        return Disruption(most or Disruption.DATA_LOSS)
    except ValueError:
        raise InputError(Problem(f"'{most}' is no disruption", hint=suggest(most, Disruption))) from None


def _paths(ledger: Ledger, paths_or_ids: Iterable[str]) -> frozenset[str]:
    return frozenset(copy.path if (copy := ledger.with_id(it)) else it.strip("/") for it in paths_or_ids)
