"""An update of a root or of a nested stack, and its preview. Both plan it first, so that bad input stores nothing."""

from typing import Any

from msgspec.structs import replace

from stoker.engine.converge.tree import Tree
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.planner import plan_with_tree
from stoker.engine.state.options import Options, Scope, Update
from stoker.inputs.unmasking import has_mask, unmasked
from stoker.model.callers import Trust
from stoker.model.errors import InputError, Problem
from stoker.model.records import Input, Outline, Root, Terms, Verb
from stoker.model.refusals import InProgress
from stoker.model.requests import Edit, Request
from stoker.resources.roles import Callback
from stoker.runner.admission import Work, admit
from stoker.runner.wanted_state import apply_request, kept_input
from stoker.service.common.settings import SANDBOX
from stoker.service.server.core.policy import Authority, is_unprivileged, to_plan
from stoker.service.server.core.shapes import Preview, Submission
from stoker.service.server.core.submission import NOTHING, without_false_lines
from stoker.service.server.core.submit import NamedStack
from stoker.service.server.core.tree_cache import TreeView
from stoker.service.server.read.preview import PreviewRows, detail_of
from stoker.template import Bundle
from stoker.template.clients import with_kept_values

_TRIES = 20
"""Of an update whose base another request has changed meanwhile."""


def terms_of(given: Submission, earlier: Terms) -> Terms:
    """As in Heat, a whole new input starts without tags, but keeps the time-out and the rollback flag."""
    tags = earlier.tags if given.overlay else ()
    return Terms(
        tags=tags if given.tags is None else tuple(given.tags),
        timeout_minutes=given.timeout_minutes or earlier.timeout_minutes,
        rollback=earlier.rollback if given.rollback is None else given.rollback,
    )


def refuse_webhooks(plan: ExecutionPlan, root: Root, authority: Authority) -> None:
    """With no trust, nothing could act on a call that comes after the caller's token has expired."""
    paths = [path for path, callback in plan.callbacks.items() if callback is Callback.WEBHOOK]
    if paths and authority.token and root.cloud != SANDBOX:
        message = f"{paths[0]}: a webhook needs a trust, which this kind of login cannot give"
        raise InputError(Problem(message, hint="Log in with a password, and not with an application credential."))


async def update(target: NamedStack, given: Submission) -> None:
    for _ in range(_TRIES):
        with target.context.evaluating():
            change = _Update(target, given)
        admit(change.view.statuses, Work.UPDATE, change.outline)
        async with target.authorised(brings_input=change.is_new) as authority:
            if change.is_new or change.view.root.protected or change.view.root.rearranged:
                refuse_webhooks((await change.plan(authority.at_once))[0], change.view.root, authority)
            with target.transaction(authority) as transaction:
                transaction.admit(Work.UPDATE)
                if not change.reads_base or _base(transaction.view, transaction.outline) == change.base:
                    wanted = change.wanted
                    fields = {"input": transaction.rows.keep(wanted)} if isinstance(wanted, Input) else {"edit": wanted}
                    terms = terms_of(given, transaction.view.info(transaction.outline).terms)
                    transaction.submit(Verb.UPDATE, terms=terms, observes=given.observe, **fields)
                    return
    raise InProgress(change.outline.name, Verb.UPDATE, "other updates keep changing its input")


async def preview(target: NamedStack, given: Submission) -> Preview:
    with target.context.evaluating():
        change = _Update(target, given)
        authority = await to_plan(target.context.identity, target.caller, change.view.root)
        plan, tree, view = await change.plan(authority)
    path = change.outline.path
    detail = detail_of(change.view.info(change.outline), tree.stacks[path].bundle, tree.stacks[path].template, {})
    return Preview(detail, tuple(PreviewRows(view, tree, plan).resources(path)))


class _Update:
    def __init__(self, target: NamedStack, given: Submission) -> None:
        self._target = target
        self._given = given
        self.view = target.head()
        self.outline = self.view.living(target.stack)
        self.base = _base(self.view, self.outline)
        self._definition = target.definition(self.view, self.outline)
        self.reads_base = given.overlay
        """Whether it takes anything from the input that the stack has now."""
        self.wanted = self._edit() if self.outline.parent else self._input()
        self.is_new = self.wanted != (self.base if self.outline.parent else self._definition.bundle.input)

    async def plan(self, authority: Trust | str) -> tuple[ExecutionPlan, Tree, TreeView]:
        deps, outline, wanted = self._target.context.deps, self.outline, self.wanted
        view = self._target.context.trees.load(self.view.root)
        view.living(outline.key)
        place: dict[str, Any] = {"key": "", "stack": outline.key, "path": outline.path, "time": deps.clock.now()}
        edit = wanted if isinstance(wanted, Edit) else None
        apply_request(view.ledger, Request(**place, verb=Verb.UPDATE, terms=Terms(), input=view.root.input, edit=edit))
        whole = wanted if isinstance(wanted, Input) else self._definition.bundle.input
        options = Options(
            Update(stored_template=self._given.template is None and not self._given.template_url),
            Scope(focus={outline.path: place["time"]}),
            unprivileged=is_unprivileged(self._target.caller),
            observing=self._given.observe,
            settled=kept_input(deps.store, view.ledger),
        )
        with without_false_lines(edit.input if edit else whole):
            world = deps.world(view.root, authority)
            return (*await plan_with_tree(world, view.ledger, Bundle(whole, deps.limits), options), view)

    def _input(self) -> Input:
        given, stored = self._given, self._definition.bundle.input
        if given.overlay and not given.changes_input and stored.template:
            return stored
        compose = self._target.context.inputs.compose
        return self._keeping(compose(given, stored if given.overlay else NOTHING, unmask=self._unmask))

    def _edit(self) -> Edit | None:
        given, compose, earlier = self._given, self._target.context.inputs.compose, self.base
        assert not isinstance(earlier, str)
        if given.overlay and not given.changes_input:
            return earlier
        if not given.overlay:
            whole = self._keeping(compose(given, unmask=self._unmask))
            return Edit(self.outline.key, self.outline.path, whole, whole=True)
        edit = earlier or Edit(self.outline.key, self.outline.path, NOTHING, whole=False)
        overlaid = compose(given, edit.input, self._definition.template, unmask=self._unmask)
        return replace(edit, input=self._keeping(overlaid))

    def _keeping(self, new: Input) -> Input:
        return with_kept_values(new, self._definition.earlier_inputs(), self._target.context.deps.limits)

    def _unmask(self, sent: Input) -> Input:
        if not has_mask(sent):
            return sent
        self.reads_base = True
        return unmasked(sent, self._definition.current(), self._target.context.deps.limits)


def _base(view: TreeView, outline: Outline) -> Edit | str | None:
    """What an overlay is laid on."""
    return view.ledger.edits.get(outline.key) if outline.parent else view.root.input
