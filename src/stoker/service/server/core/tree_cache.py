"""Loads and caches a root's records as the API shows them: with the outstanding requests already applied."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from threading import Lock

from stoker.engine.state.ledger import Ledger, open_ledger, partial_ledger, whole_ledger
from stoker.engine.state.status import UNSTARTED, Statuses, shown_copy
from stoker.model.caching import cached_by_size
from stoker.model.limits import MIB
from stoker.model.masking import shown_id
from stoker.model.paths import last
from stoker.model.records import Copy, Input, Outline, Root, Terms, Verb
from stoker.model.refusals import Missing
from stoker.model.requests import Edit
from stoker.model.shared import SharedMap, once
from stoker.resources.registry import is_holder
from stoker.runner.root_lock import RootLocks
from stoker.runner.wanted_state import with_pending
from stoker.service.common.find_stack import load_ancestry
from stoker.service.common.views import Address
from stoker.service.server.core.shapes import ResourceInfo, StackInfo
from stoker.store import Store

_TREES_KEPT = 16
_INPUT_TEXT = 8 * MIB


class TreeView:
    def __init__(self, ledger: Ledger, *, command_gone: bool = False) -> None:
        self.ledger = with_pending(ledger)
        self.root = ledger.root
        self.statuses = Statuses(ledger, command_gone=command_gone)

    def existing(self, stack: str) -> Outline:
        """Raises `Missing` for one that is deleted."""
        outline = self.outline(stack)
        if outline is None or outline.deleted or self.root.is_deleted:
            raise missing_stack(outline.name if outline else stack)
        return outline

    def outline(self, stack: str) -> Outline | None:
        if stack == self.root.id and stack not in self.ledger.outlines:
            return Outline(key=stack, name=self.root.name)
        return self.ledger.outlines.get(stack)

    def address(self, outline: Outline) -> Address:
        return Address(self.root.project, outline.name, outline.key)

    def info(self, outline: Outline) -> StackInfo:
        root, status = self.root, self.statuses.of_stack(outline.key if outline.parent else self.root.id)
        return StackInfo(
            address=self.address(outline),
            parent=outline.parent,
            status=status,
            owner=root.owner,
            terms=Terms(timeout_minutes=root.terms.timeout_minutes) if outline.parent else root.terms,
            created=outline.created if outline.parent else root.created,
            updated=None if status.verb in (Verb.CREATE, Verb.ADOPT) else status.since,
            deleted=outline.deleted if outline.parent else root.updated if root.is_deleted else None,
        )

    def holder(self, outline: Outline) -> Copy | None:
        copies = self.ledger.copies_of(outline.parent, last(outline.path))
        return next((copy for copy in copies if copy.id == outline.key), None)

    def descend(self, stack: str, depth: int) -> Iterator[tuple[ResourceInfo, Copy | None]]:
        """A stack's resources, each holder just before those of its own stack."""
        outline = self.outline(stack)
        for info, copy in self.resources(outline) if outline else ():
            yield info, copy
            if depth and info.nested:
                yield from self.descend(info.nested.id, depth - 1)

    def resources(self, outline: Outline, only: str | None = None) -> Iterator[tuple[ResourceInfo, Copy | None]]:
        """The resources of its template, made or not, and then those that it still has from an earlier one."""
        is_emptied = (
            self.root.input is None or self.root.verb is Verb.DELETE or self.statuses.is_being_deleted(outline.key)
        )
        declared = outline.resources
        required_by = once(dependants, declared) if isinstance(declared, SharedMap) else dependants(declared)
        for name in {**outline.resources, **self.ledger.resources(outline.key)} if only is None else [only]:
            copy = shown_copy(self.ledger, outline.key, name)
            if copy or (name in outline.resources and not is_emptied):
                yield self._resource(outline, name, copy, tuple(required_by.get(name, ()))), copy

    def _resource(self, outline: Outline, name: str, copy: Copy | None, required_by: tuple[str, ...]) -> ResourceInfo:
        made = outline.created or self.root.created
        status = self.statuses.of_resource(copy) if copy else UNSTARTED
        nested = self.ledger.outline_of(copy) if copy else None
        return ResourceInfo(
            stack=self.address(outline),
            name=name,
            type=copy.type if copy else outline.resources[name][0],
            id=shown_id(copy) if copy else None,
            status=status,
            created=copy.created if copy else made,
            updated=status.since if copy else made,
            required_by=required_by,
            parent_resource=last(outline.path) or None,
            nested=self.address(nested) if nested else None,
            holder=copy is not None and is_holder(copy),
            metadata=copy.metadata if copy else {},
        )

    def edits_above(self, outline: Outline) -> list[Edit]:
        """The updates that named this nested stack or one above it, the outermost first."""
        edits, at = [], self.outline(outline.key)
        while at and at.parent:
            edits += [edit] if (edit := self.ledger.edits.get(at.key)) else []
            at = self.outline(at.parent)
        return edits[::-1]


def missing_stack(name: str) -> Missing:
    return Missing(f"The Stack ({name}) could not be found.")


def dependants(resources: Mapping[str, list[str]]) -> defaultdict[str, list[str]]:
    found = defaultdict(list)
    for name, (_, *needs) in resources.items():
        for needed in dict.fromkeys(needs):
            found[needed].append(name)
    return found


class _Cached:
    """One root's tree, as of one revision."""

    def __init__(self, project: str, root: str) -> None:
        self.lock = Lock()
        self.revision = 0
        self.view: TreeView | None = None


class TreeCache:
    """Clients poll, so a full tree is kept until the root's next commit. Threads share it, so nobody may change it."""

    def __init__(self, store: Store, locks: RootLocks) -> None:
        self._store = store
        self._locks = locks
        self._cached = lru_cache(_TREES_KEPT)(_Cached)
        self._input = cached_by_size(_INPUT_TEXT)(self._read_input)

    def view(self, ledger: Ledger) -> TreeView:
        return TreeView(ledger, command_gone=self._locks.is_command_gone(ledger))

    def one_stack(self, root: Root, stack: str) -> TreeView:
        with self._store.reading(root) as rows:
            ledger = load_ancestry(rows, stack)
        return self.view(ledger)

    def private_copy(self, root: Root, *, in_part: bool = False) -> TreeView:
        """For a plan. With `in_part` it is read on demand, unless a job is at work, and may raise `Overtaken`."""
        if in_part and not (ledger := open_ledger(self._store, root)).requests:
            return self.view(ledger)
        return self.view(whole_ledger(self._store, root))

    @contextmanager
    def on_demand(self, root: Root) -> Iterator[TreeView]:
        """What is read within the block is of one moment. More can be read afterwards, as it is by then."""
        with self._store.reading(root) as rows:
            open_rows = [rows]
            ledger = partial_ledger(
                rows, lambda: nullcontext(open_rows[0]) if open_rows else self._store.reading(root), is_strict=False
            )
            if not any(request.command for request in ledger.requests.values()):
                try:
                    yield TreeView(ledger)
                finally:
                    open_rows.clear()
                return
        yield self.full_tree(root)  # Whether that command is gone takes another transaction to tell.

    def full_tree(self, root: Root) -> TreeView:
        with self._store.reading(root) as rows:
            revision = rows.root()[1]
        cached = self._cached(root.project, root.id)
        with cached.lock:
            if cached.view is None or cached.revision != revision:
                cached.view = None  # Or there would be two in memory.
                cached.view, cached.revision = TreeView(Ledger(*self._store.load(root))), revision
            view = cached.view
        # A killed command commits nothing, so the revision stays the same. Only its lock shows that it is gone.
        return TreeView(view.ledger.copy(), command_gone=True) if self._locks.is_command_gone(view.ledger) else view

    def input(self, root: Root, input_id: str) -> Input:
        return self._input(root.project, root.id, input_id)

    def _read_input(self, project: str, root: str, input_id: str) -> Input:
        return self._store.input(Root(id=root, project=project, name=root, cloud=""), input_id)
