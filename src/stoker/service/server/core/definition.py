"""What one stack of a tree is made from: its template, parameters, environment and files."""

from collections.abc import Mapping
from typing import Any

from stoker.engine.state.group_members import waiting_member
from stoker.inputs.hidden_values import hidden_names, masked_files
from stoker.inputs.submission import NOTHING, environment_of, files_of
from stoker.inputs.unmasking import CurrentValues, current_values
from stoker.model.lazy import lazy
from stoker.model.paths import is_within
from stoker.model.records import Copy, Input, Outline
from stoker.model.values import MASK, known_part, masked
from stoker.resources.holder import HolderType
from stoker.resources.holder_notes import notes_of
from stoker.resources.registry import kind_of
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.tree_cache import TreeView
from stoker.template import Bundle, Position, Template, bind

EMPTY = Template("", "2013-05-23", Position("", data={"heat_template_version": "2013-05-23"}))
"""What a stack has once it is deleted, or its create is rolled back."""


class StackDefinition:
    def __init__(self, context: ServerContext, view: TreeView, outline: Outline) -> None:
        self._context = context
        self._view = view
        self._outline = outline

    @lazy
    def bundle(self) -> Bundle:
        """The root's input, parsed."""
        root = self._view.root
        wanted = self._context.trees.input(root, root.input) if root.input else NOTHING
        return Bundle(wanted, self._context.deps.limits, EMPTY)

    @lazy
    def template(self) -> Template:
        """`EMPTY` for the stack of a group, whose template is generated."""
        if self._outline.parent is None:
            return self.bundle.template
        edit = self._view.ledger.edits.get(self._outline.key)
        key = (edit and edit.input.template) or self._outline.file
        files = self._files if key in self._files else {**self._earlier_files(), **self._inline_template(key)}
        return Bundle(Input(key if key in files else "", files), self._context.deps.limits, EMPTY).template

    def document(self) -> Mapping[str, Any]:
        outline = self._outline
        if self.template is EMPTY and outline.parent and not outline.file:
            holder = self._holder
            if holder and isinstance(kind := kind_of(holder), HolderType) and outline.given:
                return kind.generated_template(outline.given, list(outline.resources))
        document: Mapping[str, Any] = self.template.position.data
        return document

    def parameters(self) -> Mapping[str, Any]:
        if self._outline.parent is None:
            return parameters_of(self.bundle)
        return {name: value for name, value in self._outline.given.items() if name in self.template.parameters}

    def environment(self, *, masking: bool = True) -> dict[str, Any]:
        environment = environment_of(self.bundle, self._hidden if masking else set())
        return environment | {"parameters": self.parameters()} if self._outline.parent else environment

    def files(self, *, masking: bool = True) -> Mapping[str, str]:
        given = Input("", self._files, parameters=self.bundle.input.parameters)
        return files_of(masked_files(given, self._hidden, self._context.deps.limits) if masking else given.files)

    def earlier_inputs(self) -> list[Input]:
        """The inputs that this stack's objects may have been made from, the latest first."""
        root = self._view.root
        if self._outline.parent:
            return [Input(self.template.file, self._files)]
        return [self._context.trees.input(root, it) for it in dict.fromkeys((root.input, root.settled_input)) if it]

    def current(self) -> CurrentValues:
        """The values that an update of this stack keeps where it sends the mask."""
        limits, outline = self._context.deps.limits, self._outline
        root = current_values(self.bundle.input, limits)
        if outline.parent is None:
            return root
        defaults = dict(root.parameter_defaults)
        for edit in self._view.edits_above(outline):
            defaults |= Bundle(edit.input, limits, EMPTY).environment.parameter_defaults
        # A value that the holder passes down stays masked here. The engine fills it in when it opens the stack.
        parameters: dict[str, Any] = dict.fromkeys(self.template.parameters, MASK)
        if own := self._view.ledger.edits.get(outline.key):
            holder = self._holder
            recorded = notes_of(holder).parameters if holder else {}
            declared = self.template.parameters
            parameters |= {
                name: value for name, value in recorded.items() if name in declared and declared[name].hidden
            }
            parameters |= own.input.parameters
        return CurrentValues(parameters, defaults, self._inputs)

    @lazy
    def _holder(self) -> Copy | None:
        with self._context.trees.on_demand(self._view.root) as view:
            return view.holder(self._outline)

    @lazy
    def _inputs(self) -> tuple[Input, ...]:
        """Every input that its templates come from, including the earlier one during an unfinished update."""
        edits = (edit.input for edit in self._view.edits_above(self._outline))
        return self.bundle.input, *edits, Input("", self._earlier_files())

    @lazy
    def _hidden(self) -> set[str]:
        return hidden_names(self._context.deps.limits, *self._inputs)

    @lazy
    def _files(self) -> Mapping[str, str]:
        files, edits = self.bundle.input.files, self._view.edits_above(self._outline)
        if member := waiting_member(self._view.ledger, self._outline.key):
            files = {**files, **self._earlier_files()}
            edits = [edit for edit in edits if is_within(edit.path, member.path)]
        for edit in edits:
            files = edit.input.files if edit.whole else {**files, **edit.input.files}
        return files

    def _inline_template(self, key: str) -> Mapping[str, str]:
        """For a template that is given as a property of its holder, and not as a file."""
        holder = self._holder if key else None
        if holder and isinstance(kind := kind_of(holder), HolderType) and kind.text and kind.text not in holder.secrets:
            return {key: holder.properties[kind.text]}
        return {}

    def _earlier_files(self) -> Mapping[str, str]:
        """Those of the last complete update, for a nested stack that a later one has dropped or not yet reached."""
        root = self._view.root
        return self._context.trees.input(root, root.settled_input).files if root.settled_input else {}


def parameters_of(bundle: Bundle) -> Mapping[str, Any]:
    """The root's parameters, masked. Their constraints were checked when they were given, so are skipped here."""
    environment = bundle.environment
    values, _ = bind(
        bundle.template.unconstrained(),
        environment.parameters,
        environment.parameter_defaults,
        nested=False,
        unset_ok=True,
        where=environment.locate,
    )
    shown: Mapping[str, Any] = masked(known_part(values))
    return shown
