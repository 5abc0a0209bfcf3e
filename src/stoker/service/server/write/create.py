"""The use cases that need no existing stack: create, adopt, preview and validate."""

from functools import partial
from typing import Any

from msgspec.structs import replace

from stoker.engine.apply.nested_status import outline_of
from stoker.engine.converge.tree import Tree
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.planner import plan_with_tree
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Adopt, Mode, Options, Update, Validate
from stoker.inputs.adopt_data import read_adoption
from stoker.inputs.hidden_values import hidden_names
from stoker.inputs.submission import Submission, dropping_false_line_numbers, environment_of
from stoker.inputs.unmasking import CurrentValues, unmasked
from stoker.model.callers import Caller
from stoker.model.ids import new_id
from stoker.model.records import Input, Outline, Root, Terms, Verb
from stoker.model.refusals import NameTaken
from stoker.runner.project_limits import growth_by
from stoker.service.common.find_stack import check_name, load_ancestry
from stoker.service.common.views import Address
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.definition import parameters_of
from stoker.service.server.core.policy import delegate, is_admin, revoke_new_trust
from stoker.service.server.core.shapes import Preview, StackDetail, Validated
from stoker.service.server.core.submit import RequestTransaction
from stoker.service.server.core.tree_cache import TreeView
from stoker.service.server.read.preview import PreviewRows, validated
from stoker.service.server.write.files_container import with_container_files
from stoker.service.server.write.update import refuse_webhooks
from stoker.store import CommitUnanswered
from stoker.template import Bundle


async def create(context: ServerContext, caller: Caller, name: str, given: Submission) -> Address:
    deps = context.deps
    with context.request_scope():
        plan, tree, adopting = await _plan_new(context, caller, name, given)
        root, wanted = tree.ledger.root, tree.stacks[""].bundle.input
        outline = outline_of(tree.stacks[""], Outline(key=root.id, name=name))
        authority = await delegate(context.identity, caller)
        refuse_webhooks(plan.webhooks, root, authority)
    root = replace(root, epoch=1, verb=Verb.CREATE if adopting is None else Verb.ADOPT)
    try:
        with deps.store.writing(root) as rows:
            if not rows.insert(root):
                raise _taken(name)
            if not is_admin(caller):  # As in Heat.
                deps.project_limits.admit_stack(deps.store, rows, root)
            transaction = RequestTransaction(
                context, rows, TreeView(load_ancestry(rows, root.id)), outline, authority, caller
            )
            transaction.batch.put(outline)
            transaction.submit(
                root.verb, input=rows.keep(wanted), adopting=adopting, growth=growth_by(plan, tree.ledger)
            )
            transaction.write()
    except CommitUnanswered:
        raise  # The stack may be there, and need its trust.
    except BaseException:
        await revoke_new_trust(context.identity, authority)
        raise
    context.wake(root)
    return Address(root.project, name, root.id)


async def preview(context: ServerContext, caller: Caller, name: str, given: Submission) -> Preview:
    with context.request_scope():
        plan, tree, _ = await _plan_new(context, caller, name, given)
    view, bundle = TreeView(tree.ledger), tree.stacks[""].bundle
    detail = StackDetail(view.info(Outline(key="", name=name)), bundle.template, bundle, parameters_of(bundle))
    return Preview(detail, tuple(PreviewRows(view, tree, plan).resources("")))


async def validate(context: ServerContext, caller: Caller, given: Submission) -> Validated:
    """As in Heat, parameters may be unset, and the cloud is not asked. One that is masked counts as unset."""
    given = await with_container_files(context, caller, given)
    unset = partial(unmasked, current=CurrentValues(), limits=context.deps.limits, unset_ok=True)
    root = Root(id="", project=caller.project, name="", cloud="")
    with context.request_scope():
        mode = Validate(offline=True)
        _, tree = await _plan(context, caller, root, context.inputs.compose(given, unmask=unset), mode)
    stack = tree.stacks[""]
    hidden = hidden_names(stack.bundle.limits, stack.bundle.input)
    return replace(validated(stack, hidden), environment=environment_of(stack.bundle, hidden))


async def _plan_new(
    context: ServerContext, caller: Caller, name: str, given: Submission
) -> tuple[ExecutionPlan, Tree, dict[str, Any] | None]:
    """Also returns the objects to adopt, if the submission has adopt data."""
    deps = context.deps
    check_name(name)
    if deps.store.named(caller.project, name):
        raise _taken(name)
    given = await with_container_files(context, caller, given)
    now = deps.clock.now()
    root = Root(
        id=new_id(deps.random),
        project=caller.project,
        name=name,
        cloud=context.identity.name,
        account=await context.identity.transport(caller.token).account(),
        owner=caller.user_name,
        terms=given.terms(Terms()),
        created=now,
        updated=now,
    )
    if given.adopt is None:
        wanted = context.inputs.compose(given, unmask=partial(unmasked, current=CurrentValues(), limits=deps.limits))
        return *await _plan(context, caller, root, wanted, Update()), None
    context.require_abandon("Stack Adopt")
    wanted, objects = read_adoption(context.inputs, given)
    return *await _plan(context, caller, root, wanted, Adopt(objects)), objects


async def _plan(
    context: ServerContext, caller: Caller, root: Root, wanted: Input, mode: Mode
) -> tuple[ExecutionPlan, Tree]:
    world, options = context.deps.world(root, caller.token), context.policy.restricted(Options(mode), caller)
    with dropping_false_line_numbers(wanted):
        return await plan_with_tree(world, Ledger(root), Bundle(wanted, world.limits), options)


def _taken(name: str) -> NameTaken:
    return NameTaken(f"The Stack ({name}) already exists.")
