"""A new root: its create or adopt, its preview, and the validation of an input for one."""

from functools import partial
from typing import Any

from msgspec.structs import replace

from stoker.engine.apply.nested_status import outline_of
from stoker.engine.converge.tree import Tree
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.planner import plan_with_tree
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Adopt, Mode, Options, Update, Validate
from stoker.inputs.hidden_values import hidden_names
from stoker.inputs.unmasking import Current, unmasked
from stoker.model.callers import Caller
from stoker.model.ids import new_id
from stoker.model.records import Input, Outline, Root, Terms, Verb
from stoker.model.refusals import NameTaken
from stoker.service.common.find_stack import check_name, head
from stoker.service.common.views import Address
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.definition import parameters_of
from stoker.service.server.core.policy import delegated, is_unprivileged, withdraw
from stoker.service.server.core.shapes import Preview, Submission, Validated
from stoker.service.server.core.submission import environment_of, without_false_lines
from stoker.service.server.core.submit import RequestTransaction
from stoker.service.server.core.tree_cache import TreeView
from stoker.service.server.read.preview import PreviewRows, detail_of, validated
from stoker.service.server.write.adopt_data import read_adoption
from stoker.service.server.write.update import refuse_webhooks, terms_of
from stoker.store import CommitUnanswered
from stoker.template import Bundle


async def create(context: ServerContext, caller: Caller, name: str, given: Submission) -> Address:
    deps = context.deps
    with context.evaluating():
        root = await _new_root(context, caller, name, given)
        wanted, adopting = _compose(context, given)
        plan, tree = await _plan(context, caller, root, wanted, Update() if adopting is None else Adopt(adopting))
        outline = outline_of(tree.stacks[""], Outline(key=root.id, name=name))
        authority = await delegated(context.identity, caller)
        refuse_webhooks(plan, root, authority)
    root = replace(root, epoch=1, verb=Verb.CREATE if adopting is None else Verb.ADOPT)
    try:
        with deps.store.writing(root) as rows:
            if not rows.insert(root):
                raise _taken(name)
            transaction = RequestTransaction(
                context, rows, TreeView(head(rows, root.id)), outline, authority, caller.user_name
            )
            transaction.batch.put(outline)
            transaction.submit(root.verb, input=rows.keep(wanted), adopting=adopting)
            rows.write(transaction.batch)
    except CommitUnanswered:
        raise  # The stack may be there, and need its trust.
    except BaseException:
        await withdraw(context.identity, authority)
        raise
    context.wake(root)
    return Address(root.project, name, root.id)


async def preview(context: ServerContext, caller: Caller, name: str, given: Submission) -> Preview:
    with context.evaluating():
        root = await _new_root(context, caller, name, given)
        wanted, adopting = _compose(context, given)
        plan, tree = await _plan(context, caller, root, wanted, Update() if adopting is None else Adopt(adopting))
    view, bundle = TreeView(tree.ledger), tree.stacks[""].bundle
    detail = detail_of(view.info(Outline(key="", name=name)), bundle, bundle.template, parameters_of(bundle))
    return Preview(detail, tuple(PreviewRows(view, tree, plan).resources("")))


async def validate(context: ServerContext, caller: Caller, given: Submission) -> Validated:
    """As in Heat, parameters may be unset, and the cloud is not asked. One that is masked counts as unset."""
    unset = partial(unmasked, current=Current(), limits=context.deps.limits, unset_ok=True)
    root = Root(id="", project=caller.project, name="", cloud="")
    with context.evaluating():
        mode = Validate(offline=True)
        _, tree = await _plan(context, caller, root, context.inputs.compose(given, unmask=unset), mode)
    stack = tree.stacks[""]
    hidden = hidden_names(stack.bundle.limits, stack.bundle.input)
    return replace(validated(stack, hidden), environment=environment_of(stack.bundle, hidden))


async def _new_root(context: ServerContext, caller: Caller, name: str, given: Submission) -> Root:
    deps = context.deps
    check_name(name)
    if deps.store.named(caller.project, name):
        raise _taken(name)
    now = deps.clock.now()
    return Root(
        id=new_id(deps.random),
        project=caller.project,
        name=name,
        cloud=context.identity.name,
        account=await context.identity.transport(caller.token).account(),
        owner=caller.user_name,
        terms=terms_of(given, Terms()),
        created=now,
        updated=now,
    )


def _compose(context: ServerContext, given: Submission) -> tuple[Input, dict[str, Any] | None]:
    refuse_masks = partial(unmasked, current=Current(), limits=context.deps.limits)
    if given.adopt is None:
        return context.inputs.compose(given, unmask=refuse_masks), None
    context.allow_abandon("Stack Adopt")
    held, objects = read_adoption(given, context.deps.limits)
    overlay = replace(given, template=None, template_url=None)
    wanted = context.inputs.compose(overlay, context.inputs.compose(held))
    with without_false_lines(wanted):  # Only now, as the request may give what the data has masked.
        return refuse_masks(wanted), objects


async def _plan(
    context: ServerContext, caller: Caller, root: Root, wanted: Input, mode: Mode
) -> tuple[ExecutionPlan, Tree]:
    world, options = context.deps.world(root, caller.token), Options(mode, unprivileged=is_unprivileged(caller))
    with without_false_lines(wanted):
        return await plan_with_tree(world, Ledger(root), Bundle(wanted, world.limits), options)


def _taken(name: str) -> NameTaken:
    return NameTaken(f"The Stack ({name}) already exists.")
