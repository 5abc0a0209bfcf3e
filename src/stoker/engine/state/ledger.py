"""The records of one tree, in memory. A plan only reads them; an apply writes through to the journal.

A ledger may be partial. Then each look-up reads what it needs from the store, and going through `copies` or `outlines`
gives only those read so far. Those that are not at rest are always among them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import nullcontext
from functools import partial
from operator import attrgetter
from typing import Any, Literal, TypeAlias, TypeVar

from msgspec.structs import replace

from stoker.engine.state.on_demand import ON_DEMAND, Reading, Table, Unread, always_read
from stoker.engine.state.sites import is_at, is_meant_at
from stoker.engine.state.terms import UNPLACED, is_at_rest, offered_terms
from stoker.engine.state.waiters import Waiters
from stoker.model.guests import FROM_HEAT, Config, Credential, Deployment, Signal
from stoker.model.paths import parent
from stoker.model.records import Clearance, Copy, Finding, Intent, Mark, Outline, Record, Root, Tombstone, Verb
from stoker.model.requests import Baseline, Cancellation, Edit, Hook, Request, SettledEdit, Snapshot
from stoker.model.sites import Site
from stoker.model.watching import Watch
from stoker.resources.holder import HolderType
from stoker.resources.registry import is_holder, kind_of
from stoker.store import Journal, Store, Transaction

R = TypeVar("R", bound=Record)

_Entry: TypeAlias = tuple[Literal["id", "holder", "claim", "waiter", "user", "secret user"], str]
_NEVER_INDEXED = frozenset({"verb", "error", "updated", "current"})
_SERIALS_AN_EPOCH = 10**7
"""Each epoch has serials of its own, so that the highest so far need not be known."""

_ASIDE = "aside:"
_by_serial = attrgetter("serial")


def unplaced(holder: str) -> str:
    """The placeholder stack id of copies that were moved into a nested stack which does not exist yet."""
    return UNPLACED + holder


def _place(copy: Copy) -> str:
    """A copy that is put aside is listed apart from its stack's resources."""
    return _ASIDE + copy.stack if copy.kept and copy.kept.is_aside else copy.stack


def open_ledger(store: Store, root: Root) -> "Ledger":
    """A partial one, for whoever has the root's lock, or will find out that another has taken it."""
    with store.reading(root) as rows:
        return partial_ledger(rows, partial(store.reading, root), is_strict=True)


def whole_ledger(store: Store, root: Root) -> "Ledger":
    """As of one moment."""
    with store.reading(root) as rows:
        ledger = partial_ledger(rows, lambda: nullcontext(rows), is_strict=False)
        ledger.read_all()
        return ledger


def partial_ledger(rows: Transaction, reading: Reading, *, is_strict: bool) -> "Ledger":
    root, revision = rows.root()
    ledger = Ledger(root, records := always_read(rows))
    ledger._unread, ledger.last_signal_serial = Unread(reading, is_strict), revision
    ledger._unindexed = [it for it in records if isinstance(it, Copy | Outline) and _is_at_rest(it)]
    doubted = {*ledger.intents, *ledger.marks, *ledger.findings} - ledger.copies.keys()
    ledger._add(rows, rows.with_keys(Copy, doubted))
    return ledger


def _is_at_rest(record: Copy | Outline) -> bool:
    return is_at_rest(record) if isinstance(record, Copy) else record.is_at_rest


class Ledger:
    journal: Journal
    """Set by the runner that holds the root."""
    signal_waiters: Waiters | None = None
    """Set while steps are running, so that the runner can wake those that wait for a guest."""

    def __init__(self, root: Root, records: Iterable[Record] = ()) -> None:
        self.root = root
        self._tables: dict[type, dict[str, Any]] = {}
        self.copies = self._large_table(Copy)
        self.outlines = self._large_table(Outline)
        self.configs = self._large_table(Config)
        self.deployments = self._large_table(Deployment)
        self.intents = self._table(Intent)
        self.marks = self._table(Mark)
        self.findings = self._table(Finding)
        self.tombstones = self._table(Tombstone)
        self.clearances = self._table(Clearance)
        self.edits = self._table(Edit)
        self.settled_edits = self._table(SettledEdit)
        self.baselines = self._table(Baseline)
        self.hooks = self._table(Hook)
        self.requests = self._table(Request)
        self.cancellations = self._table(Cancellation)
        self.snapshots = self._table(Snapshot)
        self.watches = self._table(Watch)
        self.last_signal_serial = 0
        """The serial up to which it knows of the signals and the deployments' results."""
        self._unread: Unread | None = None
        self._unindexed: Sequence[Copy | Outline] = ()
        self._credentials: dict[str, Credential] = {}
        self._signals: defaultdict[str, dict[str, Signal]] = defaultdict(dict)
        self._stacks: defaultdict[str, dict[str, dict[str, Copy]]] = defaultdict(dict)
        self._index: defaultdict[_Entry, dict[str, Copy]] = defaultdict(dict)
        self._indexed_in: dict[str, list[_Entry]] = {}
        self._awaited: dict[str, None] = {}
        self._serial = 0
        for record in sorted(records, key=lambda record: getattr(record, "serial", 0)):
            self.remember(record)

    def _table(self, kind: type[R]) -> dict[str, R]:
        return self._tables.setdefault(kind, {})

    def _large_table(self, kind: type[R]) -> Table[R]:
        def read(key: str) -> None:
            self._read(kind, [key], lambda rows, keys: rows.with_keys(kind, keys))

        self._tables[kind] = table = Table[R](read)
        return table

    def copy(self) -> "Ledger":
        """An independent ledger with no journal. The records are frozen, so only the tables are copied."""
        other = Ledger(self.root)
        other.last_signal_serial, other._serial = self.last_signal_serial, self._serial
        other._unread, other._unindexed = self._unread and self._unread.copy(), self._unindexed
        other._credentials |= self._credentials
        other._indexed_in |= self._indexed_in
        other._awaited |= self._awaited
        for kind, table in self._tables.items():
            other._tables[kind].update(table.items())
        other._signals |= {key: dict(signals) for key, signals in self._signals.items()}
        other._index |= {entry: dict(copies) for entry, copies in self._index.items()}
        for stack, resources in self._stacks.items():
            other._stacks[stack] = {name: dict(copies) for name, copies in resources.items()}
        return other

    # Reading from the store

    @property
    def is_whole(self) -> bool:
        return self._unread is None

    def read_all(self) -> None:
        self._read("all", ["all"], lambda rows, _: [it for kind in ON_DEMAND for it in rows.records(kind)])
        if self._unread:
            self._unread, in_order = None, sorted(self.copies.values(), key=_by_serial)
            self.copies.clear()
            self.copies.update((it.key, it) for it in in_order)

    def read_copies(self, keys: Iterable[str]) -> None:
        unread = (key for key in keys if not self.copies.has_read(key))
        self._read(Copy, unread, lambda rows, new: rows.with_keys(Copy, new))

    def read_places(self, stack: str | None, names: Iterable[str]) -> None:
        if self._unread and stack and ("in", stack) not in self._unread.asked and not stack.startswith(UNPLACED):
            self._read(("at", stack), names, lambda rows, new: rows.copies_at(stack, new))

    def read_below(self, holders: Iterable[Copy]) -> None:
        """Everything in their stacks, at any depth."""
        while self._unread and (stacks := [it.id for it in holders if it.id and is_holder(it)]):
            self._read("in", stacks, Transaction.copies_in)
            holders = [copy for it in stacks for copies in self.resources(it).values() for copy in copies.values()]

    def count(self) -> int:
        """How many copies it has, read or not. Those that are not committed yet may be left out."""
        if self._unread is None:
            return len(self.copies)
        with self._unread.reading() as rows:
            return rows.count(Copy)

    def _read(
        self, what: object, items: Iterable[str], query: Callable[[Transaction, list[str]], Sequence[Record]]
    ) -> None:
        """Each of the items is asked for once."""
        if self._unread and (new := self._unread.not_yet_asked(what, items)):
            with self._unread.reading() as rows:
                if self._unread.is_strict and not 0 < (rows.epoch() or 0) <= self.root.epoch:
                    raise rows.overtaken()
                # Whoever reads a whole stack shows or opens its holders' stacks too.
                self._add(rows, query(rows, new), with_outlines=what == "in")
            self._unread.note_asked(what, new)

    def _add(self, rows: Transaction, records: Sequence[Record], *, with_outlines: bool = True) -> None:
        """What is in memory is never older than what is stored, so it stays."""
        assert self._unread
        serial, holders = self.last_signal_serial, []
        for record in sorted(records, key=lambda record: getattr(record, "serial", 0)):
            if not self._knows(record):
                self.remember(record)
                if with_outlines and isinstance(record, Copy) and record.id and is_holder(record):
                    holders.append(record.id)
        self.last_signal_serial = serial  # It has not read the signals of other copies.
        if holders:
            self._add(rows, rows.with_keys(Outline, self._unread.not_yet_asked(Outline, holders)))
            self._unread.note_asked(Outline, holders)

    def _knows(self, record: Record) -> bool:
        assert self._unread
        if isinstance(record, Credential):
            return record.copy in self._credentials
        if isinstance(record, Signal):
            return record.key in self._signals[record.copy]
        kind = type(record)
        return dict.__contains__(self._tables[kind], record.key) or (kind, record.key) in self._unread.dropped

    def _indexed(self, entry: _Entry) -> list[Copy]:
        if self._unread and entry[0] in ("id", "holder"):
            self._read("id", [entry[1]], Transaction.copies_with_ids)
        elif self._unread:
            self._read("term", [":".join(entry)], Transaction.copies_with_terms)
        return list(found.values()) if (found := self._index.get(entry)) else []

    # Look-ups

    def resources(self, stack: str | None) -> Mapping[str, Mapping[str, Copy]]:
        """A stack's copies, by name and then by key."""
        if self._unread and stack:
            self._read("in", [stack], Transaction.copies_in)
        return self._stacks.get(stack or "", {})

    def copies_of(self, stack: str | None, name: str) -> list[Copy]:
        """Oldest first."""
        if self._unread:
            self.read_places(stack, [name])
        copies = list(self._stacks.get(stack or "", {}).get(name, {}).values())
        return sorted(copies, key=_by_serial) if len(copies) > 1 else copies

    def aside_in(self, stack: str | None) -> Mapping[str, Mapping[str, Copy]]:
        """Like `resources`, for the copies that are put aside. None of those is at rest, so all are read."""
        return self._stacks.get(f"{_ASIDE}{stack}", {})

    def kept(self) -> list[Copy]:
        return [copy for copy in self.copies.values() if copy.kept] if self.root.kept_until is not None else []

    def awaited_holders(self) -> list[str]:
        """The paths of the nested stacks that do not exist yet, but have had copies moved into them."""
        return [stack.removeprefix(UNPLACED) for stack in self._awaited if self._stacks[stack]]

    def all_with_id(self, physical_id: str, site: Site | None = None) -> list[Copy]:
        """Several copies may share an id that is a name. An attachment that reuses its object's id is left out.

        With a site, they are those that the id means there.
        """
        copies = self._indexed(("id", physical_id))
        if site is not None:
            copies = [copy for copy in copies if is_meant_at(copy, site)]
        return [copy for copy in copies if not kind_of(copy).attachment] or copies

    def unanswered_creates(self) -> list[Copy]:
        return [it for key in self.intents if (it := self.copies.get(key)) and it.id is None]

    def with_id(self, physical_id: str, site: Site | None = None) -> Copy | None:
        return max(self.all_with_id(physical_id, site), key=_by_serial, default=None)

    def with_terms(self, terms: Set[str]) -> list[Copy]:
        """The copies in use that offer any of these: see `offered_terms`."""
        self._read("term", terms, Transaction.copies_with_terms)
        in_use = (it for it in (self.copies.values() if terms else ()) if it.current and it.ready)
        return [copy for copy in in_use if not terms.isdisjoint(offered_terms(copy, self.with_id))]

    def claimants(self, claim: str, site: Site) -> list[Copy]:
        return [copy for copy in self._indexed(("claim", claim)) if is_at(copy, site)]

    def users(self, physical_id: str, site: Site | None = None) -> list[Copy]:
        """The copies whose properties refer to this object, which is at that site."""
        users = self._indexed(("user", physical_id))
        if site is None or all(it.site == site for it in users):
            return users
        used = self.with_id(physical_id, site)
        return [it for it in users if (is_meant_at(used, it.site) if used else is_at(it, site))]

    def users_with_secrets(self, physical_id: str) -> list[Copy]:
        return self._indexed(("secret user", physical_id))

    def users_of(self, copy: Copy) -> list[Copy]:
        return self.users(copy.id, copy.site) if copy.id and not kind_of(copy).attachment else []

    def waiters(self, path: str) -> list[Copy]:
        """The cloud objects that depend on the resource at this path."""
        return self._indexed(("waiter", path))

    def is_marked(self, copy: Copy) -> bool:
        """Whether it, or a holder above it, is marked to be replaced."""
        return any(it.key in self.marks for it in (copy, *self.holders(copy)))

    def is_being_deleted(self, copy: Copy) -> bool:
        intent = self.intents.get(copy.key)
        return intent is not None and intent.verb is Verb.DELETE

    def used_by(self, copy: Copy) -> list[Copy]:
        return [used for it in copy.uses for used in self.all_with_id(it, copy.site) if used.key != copy.key]

    def contents(self, holder: Copy) -> list[Copy]:
        places = self.resources(holder.id), self.aside_in(holder.id)
        return [copy for by_name in places for copies in by_name.values() for copy in copies.values()]

    def holders(self, copy: Copy) -> Iterator[Copy]:
        """The holders above the copy, nearest first."""
        while copy.stack != self.root.id:
            known = self._index.get(("holder", copy.stack))
            if not (holder := next(iter(known.values() if known else self._indexed(("holder", copy.stack))), None)):
                return
            yield (copy := holder)

    def outline_of(self, holder: Copy) -> Outline | None:
        outline = self.outlines.get(holder.id or "") if is_holder(holder) else None
        return outline if outline and (outline.parent, outline.path) == (holder.stack, holder.path) else None

    def stack(self, stack: str) -> Root | Outline:
        """The record that has the stack's status."""
        return self.root if stack == self.root.id else self.outlines[stack]

    def credential_of(self, copy: Copy) -> Credential | None:
        self._read(Credential, [copy.key], lambda rows, _: rows.of_copy(Credential, copy.key))
        return self._credentials.get(copy.key)

    def signals_of(self, handle: Copy) -> list[Signal]:
        """Oldest first."""
        self._read(Signal, [handle.key], lambda rows, _: rows.of_copy(Signal, handle.key))
        return sorted(self._signals.get(handle.key, {}).values(), key=_by_serial)

    # Changes

    def next_serial(self) -> int:
        self._serial = max(self._serial, self.root.epoch * _SERIALS_AN_EPOCH) + 1
        return self._serial

    def remember(self, record: Record) -> None:
        """Adds a record in memory only."""
        if isinstance(record, Copy):
            self._remember_copy(record)
            return
        if isinstance(record, (Signal, Deployment)):
            self.last_signal_serial = max(self.last_signal_serial, record.serial)
        if isinstance(record, Credential):
            if not record.key.startswith(FROM_HEAT):  # Nothing new is derived from that.
                self._credentials[record.copy] = record
        elif isinstance(record, Signal):
            self._signals[record.copy][record.key] = record
        else:
            self._tables[type(record)][record.key] = record

    def _remember_copy(self, record: Copy, indexes: list[_Entry] | None = None) -> None:
        key = record.key
        if indexes is None:
            self._unindex(key)
            indexes = self._indexed_in[key] = self._indexes(record)
        self.copies[key] = record
        if record.serial > self._serial:
            self._serial = record.serial
        if record.stack.startswith(UNPLACED):
            self._awaited[record.stack] = None
        self._stacks[_place(record)].setdefault(record.name, {})[key] = record
        for entry in indexes:
            self._index[entry][key] = record

    def put(self, record: Record) -> None:
        self.remember(record)
        if isinstance(record, Copy):
            self._store_copy(record)
        else:
            self.journal.put(record)

    def amend(self, key: str, **changes: Any) -> Copy:
        copy = self.copies[key]
        if (amended := replace(copy, **changes)) == copy:
            return copy
        if "kept" in changes:
            self._unlist(copy)
        self._remember_copy(amended, self._indexed_in[key] if _NEVER_INDEXED.issuperset(changes) else None)
        self._store_copy(amended)
        return amended

    def _store_copy(self, copy: Copy) -> None:
        terms = None
        if is_at_rest(copy):
            entries = (":".join(it) for it in self._indexed_in[copy.key] if it[0] not in ("id", "holder"))
            # A move must find whatever depends on it from another stack, cloud object or not.
            distant = (f"waiter:{path}" for path in copy.needs if parent(path) != parent(copy.path))
            terms = [*entries, *distant, *offered_terms(copy, self.with_id)]
        self.journal.put_copy(copy, terms)

    def index_the_rest(self) -> None:
        """Stores again what a migration has left to be read every time, so that it can be found on demand."""
        for record in self._unindexed:
            if now := self._tables[type(record)].get(record.key):
                self.put(now)
        self._unindexed = ()

    def clear(self, kind: type, key: str) -> None:
        """Drops the record of this kind and key, if there is one. For a copy, use `forget`."""
        if key in self._tables[kind]:
            self.journal.drop(self._pop(kind, key))

    def relocate(self, copy: Copy, stack: str, path: str) -> None:
        outline = self.outline_of(copy)
        self._unlist(self.copies[copy.key])
        self.put(replace(self.copies[copy.key], stack=stack, path=path))
        if outline:
            self.put(replace(outline, parent=stack, path=path))
        if finding := self.findings.get(copy.key):
            self.put(replace(finding, path=path))

    def forget(self, key: str) -> None:
        self._unlist(copy := self._pop(Copy, key))
        self.journal.drop(copy)
        kind: type
        for kind in (Intent, Mark, Finding, Clearance):
            self.clear(kind, key)
        if outline := self.outline_of(copy):  # A deleted stack and its events can still be found by its id.
            self.journal.put(replace(self._pop(Outline, outline.key), resources={}, given={}, deleted=copy.updated))
            for kind in (Edit, SettledEdit, Baseline):
                self.clear(kind, outline.key)

    def amend_root(self, **changes: Any) -> None:
        self.root = replace(self.root, **changes)
        self.journal.put_root(self.root)

    def amend_stack(self, stack: str, **changes: Any) -> None:
        if stack == self.root.id:
            self.amend_root(**changes)
        else:
            self.put(replace(self.outlines[stack], **changes))

    def _pop(self, kind: type[R], key: str) -> R:
        if self._unread and kind in ON_DEMAND:
            self._unread.dropped.add((kind, key))
        record: R = self._tables[kind][key]
        del self._tables[kind][key]
        return record

    def _unlist(self, copy: Copy) -> None:
        resources, name = self._stacks[_place(copy)], copy.name
        resources[name].pop(copy.key, None)
        if not resources[name]:
            del resources[name]
        self._unindex(copy.key)

    def _unindex(self, key: str) -> None:
        for entry in self._indexed_in.pop(key, ()):
            self._index[entry].pop(key, None)

    def _indexes(self, copy: Copy) -> list[_Entry]:
        kind = kind_of(copy)
        indexes: list[_Entry] = [("id", copy.id)] if copy.id else []
        if copy.id and isinstance(kind, HolderType):
            indexes.append(("holder", copy.id))
        if kind.service and not copy.external:
            indexes += [("claim", claim) for claim in (*kind.holdings(copy), *copy.seeking)]
            indexes += [("waiter", path) for path in copy.needs]
            indexes += [("user", used) for used in copy.uses]
            indexes += [("secret user", used) for used in copy.uses if copy.secrets]
        return indexes
