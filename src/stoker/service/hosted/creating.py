"""A new root: its create or adopt, its preview, and the validation of an input for one."""

from functools import partial
from typing import Any

from msgspec.structs import replace

from stoker.engine.course import Course
from stoker.engine.ledger import Ledger
from stoker.engine.options import Options
from stoker.engine.outlines import outline_of
from stoker.engine.plan import survey
from stoker.engine.tree import Tree
from stoker.model.callers import Caller
from stoker.model.ids import new_id
from stoker.model.records import Input, Outline, Root, Terms, Verb
from stoker.service.hidden import hidden_names
from stoker.service.hosted.access import delegated, is_unprivileged, withdraw
from stoker.service.hosted.adoption import read_adoption
from stoker.service.hosted.context import HostContext
from stoker.service.hosted.definition import parameters_of
from stoker.service.hosted.errors import NameTaken
from stoker.service.hosted.inputs import environment_of, without_false_lines
from stoker.service.hosted.previews import Foresight, detail_of, validated
from stoker.service.hosted.target import Desk
from stoker.service.hosted.trees import TreeView, head
from stoker.service.hosted.updating import refuse_webhooks, terms_of
from stoker.service.hosted.views import Address, Preview, Submission, Validated
from stoker.service.stacks import check_name
from stoker.service.unmasking import Current, unmasked
from stoker.store import CommitUnanswered
from stoker.template import Bundle


async def create(context: HostContext, caller: Caller, name: str, given: Submission) -> Address:
    means = context.means
    with context.evaluating():
        root = await _new_root(context, caller, name, given)
        wanted, adopting = _compose(context, given)
        course, tree = await _plan(context, caller, root, wanted, Options(served=True, adopting=adopting))
        outline = outline_of(tree.stacks[""], Outline(key=root.id, name=name))
        authority = await delegated(means.identity, caller)
        refuse_webhooks(course, root, authority)
    root = replace(root, epoch=1, verb=Verb.CREATE if adopting is None else Verb.ADOPT)
    try:
        with means.store.writing(root) as rows:
            if not rows.insert(root):
                raise _taken(name)
            desk = Desk(context, rows, head(rows, root.id), outline, authority)
            desk.batch.put(outline)
            desk.submit(root.verb, input=rows.keep(wanted), adopting=adopting)
            rows.write(desk.batch)
    except CommitUnanswered:
        raise  # The stack may be there, and need its trust.
    except BaseException:
        await withdraw(means.identity, authority)
        raise
    context.wake(root)
    return Address(root.project, name, root.id)


async def preview(context: HostContext, caller: Caller, name: str, given: Submission) -> Preview:
    with context.evaluating():
        root = await _new_root(context, caller, name, given)
        wanted, adopting = _compose(context, given)
        course, tree = await _plan(context, caller, root, wanted, Options(served=True, adopting=adopting))
    view, bundle = TreeView(tree.ledger), tree.stacks[""].bundle
    detail = detail_of(view.info(Outline(key="", name=name)), bundle, bundle.template, parameters_of(bundle))
    return Preview(detail, tuple(Foresight(view, tree, course).resources("")))


async def validate(context: HostContext, caller: Caller, given: Submission) -> Validated:
    """As in Heat, parameters may be unset, and the cloud is not asked. One that is masked counts as unset."""
    unset = partial(unmasked, current=Current(), limits=context.means.limits, unset_ok=True)
    root = Root(id="", project=caller.project, name="", cloud="")
    with context.evaluating():
        options = Options(served=True, validating=True, offline=True)
        _, tree = await _plan(context, caller, root, context.inputs.compose(given, unmask=unset), options)
    stack = tree.stacks[""]
    hidden = hidden_names(stack.bundle.limits, stack.bundle.input)
    return replace(validated(stack, hidden), environment=environment_of(stack.bundle, hidden))


async def _new_root(context: HostContext, caller: Caller, name: str, given: Submission) -> Root:
    means = context.means
    check_name(name)
    if means.store.named(caller.project, name):
        raise _taken(name)
    now = means.clock.now()
    return Root(
        id=new_id(means.random),
        project=caller.project,
        name=name,
        cloud=means.identity.name,
        account=await means.identity.transport(caller.token).account(),
        owner=caller.user_name,
        terms=terms_of(given, Terms()),
        created=now,
        updated=now,
    )


def _compose(context: HostContext, given: Submission) -> tuple[Input, dict[str, Any] | None]:
    refuse_masks = partial(unmasked, current=Current(), limits=context.means.limits)
    if given.adopt is None:
        return context.inputs.compose(given, unmask=refuse_masks), None
    context.allow_abandon("Stack Adopt")
    held, objects = read_adoption(given, context.means.limits)
    overlay = replace(given, template=None, template_url=None)
    wanted = context.inputs.compose(overlay, context.inputs.compose(held))
    with without_false_lines(wanted):  # Only now, as the request may give what the data has masked.
        return refuse_masks(wanted), objects


async def _plan(
    context: HostContext, caller: Caller, root: Root, wanted: Input, options: Options
) -> tuple[Course, Tree]:
    world, options = context.means.world(root, caller.token), replace(options, unprivileged=is_unprivileged(caller))
    with without_false_lines(wanted):
        return await survey(world, Ledger(root), Bundle(wanted, world.limits), options, None)


def _taken(name: str) -> NameTaken:
    return NameTaken(f"The Stack ({name}) already exists.")
