"""An update of a root or of a nested stack, and its preview. Bad input is refused before anything is stored."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from stoker.engine.converge.tree import Tree
from stoker.engine.plan.execution_plan import ExecutionPlan
from stoker.engine.plan.planner import plan_with_tree
from stoker.engine.state.options import Options, Scope, Update
from stoker.inputs.submission import NOTHING, Submission, dropping_false_line_numbers
from stoker.inputs.unmasking import has_mask, unmasked
from stoker.model.callers import Trust
from stoker.model.errors import InputError, Problem
from stoker.model.records import Input, Outline, Root, Terms, Verb
from stoker.model.refusals import InProgress, NotSupported
from stoker.model.requests import Edit, Request
from stoker.runner.admission import Work, admit
from stoker.runner.project_limits import growth_by
from stoker.runner.wanted_state import set_wanted_state, settled_input, with_stack_settings
from stoker.service.common.settings import SANDBOX
from stoker.service.server.core.policy import Authority, authority_to_plan
from stoker.service.server.core.shapes import Preview, StackDetail
from stoker.service.server.core.submit import NamedStack
from stoker.service.server.core.tree_cache import TreeView
from stoker.service.server.read.preview import PreviewRows
from stoker.service.server.write.files_container import with_container_files
from stoker.store import Overtaken
from stoker.template import Bundle, Template
from stoker.template.clients import with_kept_values
from stoker.template.environment import sinks_of

_TRIES = 20
"""An update starts again if another request has changed the input that it builds on."""


def refuse_webhooks(paths: Sequence[str], root: Root, authority: Authority) -> None:
    """Without a trust, the server could not act on a webhook once the caller's token has expired."""
    if paths and authority.token and root.cloud != SANDBOX:
        message = f"{paths[0]}: a webhook needs a trust, which this kind of login cannot give"
        raise InputError(Problem(message, hint="Log in with a password, and not with an application credential."))


async def update_stack(stack: NamedStack, given: Submission) -> None:
    given = await with_container_files(stack.context, stack.caller, given)
    for _ in range(_TRIES):
        stack = stack.reload()
        with stack.context.request_scope():
            update = _Update(stack, given)
        admit(stack.view.statuses, Work.UPDATE, stack.outline)
        async with stack.authorised(brings_input=update.is_new) as authority:
            growth = 0
            if update.is_new or stack.root.protected or stack.root.rearranged:
                trial, tree, _ = await update.trial(authority.for_handler)  # The job plans again, and applies that.
                growth = growth_by(trial, tree.ledger)
                refuse_webhooks(trial.webhooks, stack.root, authority)
            with stack.transaction(authority) as transaction:
                transaction.admit(Work.UPDATE)
                if not update.reads_base or _base(transaction.view, transaction.outline) == update.base:
                    wanted = update.wanted
                    fields = {"input": transaction.rows.keep(wanted)} if isinstance(wanted, Input) else {"edit": wanted}
                    terms = given.terms(transaction.view.info(transaction.outline).terms)
                    transaction.submit(Verb.UPDATE, terms=terms, observes=given.observe, growth=growth, **fields)
                    return
    raise InProgress(stack.outline.name, Verb.UPDATE, "other updates keep changing its input")


async def preview_update(stack: NamedStack, given: Submission) -> Preview:
    given = await with_container_files(stack.context, stack.caller, given)
    stack = stack.reload()
    with stack.context.request_scope():
        update = _Update(stack, given)
        plan, tree, view = await update.plan(await authority_to_plan(stack.context.identity, stack.caller, stack.root))
    planned = tree.stacks[stack.outline.path]
    detail = StackDetail(stack.view.info(stack.outline), planned.template, planned.bundle, {})
    return Preview(detail, tuple(PreviewRows(view, tree, plan).resources(planned.path)))


class _Update:
    """What a submission asks for: a new `Input` for a root, or an `Edit` for a nested stack."""

    def __init__(self, stack: NamedStack, given: Submission) -> None:
        self._stack = stack
        self._given = given
        self.base = _base(stack.view, stack.outline)
        self.reads_base = given.overlay
        """Whether it takes anything from the input that the stack has now."""
        self.wanted = self._edit() if stack.outline.parent else self._input()
        self.is_new = self.wanted != (self.base if stack.outline.parent else stack.definition.bundle.input)

    async def trial(self, authority: Trust | str) -> tuple[ExecutionPlan, Tree, TreeView]:
        try:
            return await self.plan(authority, in_part=True)
        except Overtaken:
            return await self.plan(authority)

    async def plan(self, authority: Trust | str, *, in_part: bool = False) -> tuple[ExecutionPlan, Tree, TreeView]:
        """Plans on a copy of the records, to which this update is applied as its job would apply it."""
        stack, deps, wanted = self._stack, self._stack.context.deps, self.wanted
        view = stack.context.trees.private_copy(stack.root, in_part=in_part)
        view.existing(stack.id)
        place: dict[str, Any] = {"key": "", "stack": stack.id, "path": stack.outline.path, "time": deps.clock.now()}
        edit = wanted if isinstance(wanted, Edit) else None
        set_wanted_state(
            view.ledger, Request(**place, verb=Verb.UPDATE, terms=Terms(), input=view.root.input, edit=edit)
        )
        of_root = wanted if isinstance(wanted, Input) else stack.definition.bundle.input
        options = Options(
            Update(stored_template=self._given.template is None and not self._given.template_url),
            Scope(focus={stack.outline.path: place["time"]}),
            observing=self._given.observe,
            settled=settled_input(deps.store, view.ledger, is_compared=in_part and isinstance(wanted, Input)),
            visits_all=not in_part,
        )
        view.ledger.root = replace(view.root, terms=self._given.terms(view.root.terms)) if not edit else view.root
        options = stack.context.policy.restricted(options, stack.caller)
        options = with_stack_settings(options, deps.store, view.ledger, of_root)
        with dropping_false_line_numbers(edit.input if edit else of_root):
            world = deps.world(view.root, authority)
            return (*await plan_with_tree(world, view.ledger, Bundle(of_root, deps.limits), options), view)

    def _input(self) -> Input:
        given, stored = self._given, self._stack.definition.bundle.input
        if given.overlay and not given.changes_input and stored.template:
            return stored
        return self._compose(stored if given.overlay else NOTHING)

    def _edit(self) -> Edit | None:
        given, outline, earlier = self._given, self._stack.outline, self.base
        assert not isinstance(earlier, str)
        if not given.overlay:
            return Edit(outline.key, outline.path, self._compose(NOTHING), whole=True)
        if not given.changes_input:
            return earlier
        edit = earlier or Edit(outline.key, outline.path, NOTHING, whole=False)
        return replace(edit, input=self._compose(edit.input, self._stack.definition.template))

    def _compose(self, stored: Input, default_template: Template | None = None) -> Input:
        inputs = self._stack.context.inputs
        new = inputs.compose(self._given, stored, default_template, unmask=self._unmask)
        sinks = set(sinks_of(new, inputs.limits) if self._stack.outline.parent else ())
        if sinks and sinks.difference(sinks_of(self._stack.definition.bundle.input, inputs.limits)):
            raise NotSupported("a nested stack cannot have event_sinks of its own", "Give them to its root.")
        return with_kept_values(new, self._stack.definition.earlier_inputs(), inputs.limits)

    def _unmask(self, sent: Input) -> Input:
        if not has_mask(sent):
            return sent
        self.reads_base = True
        return unmasked(sent, self._stack.definition.current(), self._stack.context.deps.limits)


def _base(view: TreeView, outline: Outline) -> Edit | str | None:
    """What a PATCH builds on: a nested stack's earlier edit, or the id of a root's input."""
    return view.ledger.edits.get(outline.key) if outline.parent else view.root.input
