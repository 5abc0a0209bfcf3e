"""The records of one tree, in memory. A plan only reads them; an apply writes through to the journal."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypeAlias, TypeVar

from msgspec.structs import replace

from stoker.engine.state.waiters import Waiters
from stoker.model.guests import Config, Credential, Deployment, Signal
from stoker.model.records import Clearance, Copy, Finding, Intent, Mark, Outline, Record, Root, Tombstone, Verb
from stoker.model.requests import Baseline, Edit, Hook, Request, SettledEdit, Snapshot
from stoker.resources.holder import HolderType
from stoker.resources.registry import kind_of
from stoker.store import Journal

R = TypeVar("R", bound=Record)

_UNPLACED = "unplaced:"
_Entry: TypeAlias = tuple[Literal["id", "holder", "claim", "waiter", "user"], str]
_NEVER_INDEXED = frozenset({"verb", "error", "updated", "current"})


def unplaced(holder: str) -> str:
    """The placeholder stack id of copies that were moved into a nested stack which does not exist yet."""
    return _UNPLACED + holder


class Ledger:
    journal: Journal
    """Set by the runner that holds the root."""
    signal_waiters: Waiters | None = None
    """Set while steps are running, so that the runner can wake those that wait for a guest."""

    def __init__(self, root: Root, records: Iterable[Record] = ()) -> None:
        self.root = root
        self._tables: dict[type, dict[str, Any]] = {}
        self.copies: dict[str, Copy] = {}
        self.intents = self._table(Intent)
        self.marks = self._table(Mark)
        self.findings = self._table(Finding)
        self.tombstones = self._table(Tombstone)
        self.clearances = self._table(Clearance)
        self.outlines = self._table(Outline)
        self.edits = self._table(Edit)
        self.settled_edits = self._table(SettledEdit)
        self.baselines = self._table(Baseline)
        self.hooks = self._table(Hook)
        self.requests = self._table(Request)
        self.snapshots = self._table(Snapshot)
        self.configs = self._table(Config)
        self.deployments = self._table(Deployment)
        self.last_signal_serial = 0
        """The serial of the newest signal or deployment result that it holds."""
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

    def copy(self) -> "Ledger":
        """An independent ledger with no journal. The records are frozen, so only the tables are copied."""
        other = Ledger(self.root)
        other.last_signal_serial, other._serial = self.last_signal_serial, self._serial
        other.copies |= self.copies
        other._credentials |= self._credentials
        other._indexed_in |= self._indexed_in
        other._awaited |= self._awaited
        for kind, table in self._tables.items():
            other._tables[kind].update(table)
        other._signals |= {key: dict(signals) for key, signals in self._signals.items()}
        other._index |= {entry: dict(copies) for entry, copies in self._index.items()}
        for stack, resources in self._stacks.items():
            other._stacks[stack] = {name: dict(copies) for name, copies in resources.items()}
        return other

    def resources(self, stack: str | None) -> Mapping[str, Mapping[str, Copy]]:
        """A stack's copies, by name and then by key."""
        return self._stacks.get(stack or "", {})

    def copies_of(self, stack: str | None, name: str) -> list[Copy]:
        return list(self.resources(stack).get(name, {}).values())

    def awaited_holders(self) -> list[str]:
        """The paths of the nested stacks that do not exist yet, but have had copies moved into them."""
        return [stack.removeprefix(_UNPLACED) for stack in self._awaited if self._stacks[stack]]

    def all_with_id(self, physical_id: str) -> list[Copy]:
        """Several copies may share an id that is a name. An attachment that reuses its object's id is left out."""
        copies = list(self._index.get(("id", physical_id), {}).values())
        return [copy for copy in copies if not kind_of(copy).attachment] or copies

    def unanswered_creates(self) -> list[Copy]:
        return [it for key in self.intents if (it := self.copies.get(key)) and it.id is None]

    def with_id(self, physical_id: str) -> Copy | None:
        return max(self.all_with_id(physical_id), key=lambda copy: copy.serial, default=None)

    def claimants(self, claim: str) -> list[Copy]:
        return list(self._index.get(("claim", claim), {}).values())

    def users(self, physical_id: str) -> list[Copy]:
        """The copies whose properties refer to this object."""
        return list(self._index.get(("user", physical_id), {}).values())

    def users_of(self, copy: Copy) -> list[Copy]:
        return self.users(copy.id) if copy.id and not kind_of(copy).attachment else []

    def waiters(self, path: str) -> list[Copy]:
        """The cloud objects that depend on the resource at this path."""
        return list(self._index.get(("waiter", path), {}).values())

    def is_marked(self, copy: Copy) -> bool:
        """Whether it, or a holder above it, is marked to be replaced."""
        return any(it.key in self.marks for it in (copy, *self.holders(copy)))

    def is_being_deleted(self, copy: Copy) -> bool:
        intent = self.intents.get(copy.key)
        return intent is not None and intent.verb is Verb.DELETE

    def used_by(self, copy: Copy) -> list[Copy]:
        return [used for physical_id in copy.uses for used in self.all_with_id(physical_id) if used.key != copy.key]

    def contents(self, holder: Copy) -> list[Copy]:
        return [copy for copies in self.resources(holder.id).values() for copy in copies.values()]

    def holders(self, copy: Copy) -> Iterator[Copy]:
        """The holders above the copy, nearest first."""
        while holders := self._index.get(("holder", copy.stack)):
            yield (copy := next(iter(holders.values())))

    def outline_of(self, holder: Copy) -> Outline | None:
        outline = self.outlines.get(holder.id or "")
        return outline if outline and (outline.parent, outline.path) == (holder.stack, holder.path) else None

    def stack(self, stack: str) -> Root | Outline:
        """The record that has the stack's status."""
        return self.root if stack == self.root.id else self.outlines[stack]

    def credential_of(self, copy: Copy) -> Credential | None:
        return self._credentials.get(copy.key)

    def signals_of(self, handle: Copy) -> list[Signal]:
        """Oldest first."""
        return list(self._signals.get(handle.key, {}).values())

    def next_serial(self) -> int:
        self._serial += 1
        return self._serial

    def remember(self, record: Record) -> None:
        """Adds a record in memory only."""
        if isinstance(record, Copy):
            self._remember_copy(record)
            return
        if isinstance(record, (Signal, Deployment)):
            self.last_signal_serial = max(self.last_signal_serial, record.serial)
        if isinstance(record, Credential):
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
        if record.stack.startswith(_UNPLACED):
            self._awaited[record.stack] = None
        self._stacks[record.stack].setdefault(record.name, {})[key] = record
        for entry in indexes:
            self._index[entry][key] = record

    def put(self, record: Record) -> None:
        self.remember(record)
        self.journal.put(record)

    def amend(self, key: str, **changes: Any) -> Copy:
        copy = self.copies[key]
        if (amended := replace(copy, **changes)) == copy:
            return copy
        self._remember_copy(amended, self._indexed_in[key] if _NEVER_INDEXED.issuperset(changes) else None)
        self.journal.put(amended)
        return amended

    def clear(self, kind: type, key: str) -> None:
        """Drops the record of this kind and key, if there is one. For a copy, use `forget`."""
        if record := self._tables[kind].pop(key, None):
            self.journal.drop(record)

    def relocate(self, copy: Copy, stack: str, path: str) -> None:
        outline = self.outline_of(copy)
        self._unlist(self.copies[copy.key])
        self.put(replace(self.copies[copy.key], stack=stack, path=path))
        if outline:
            self.put(replace(outline, parent=stack, path=path))
        if finding := self.findings.get(copy.key):
            self.put(replace(finding, path=path))

    def forget(self, key: str) -> None:
        self._unlist(copy := self.copies.pop(key))
        self.journal.drop(copy)
        kind: type
        for kind in (Intent, Mark, Finding, Clearance):
            self.clear(kind, key)
        if outline := self.outline_of(copy):  # A deleted stack and its events can still be found by its id.
            self.journal.put(replace(self.outlines.pop(outline.key), resources={}, deleted=copy.updated))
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

    def _unlist(self, copy: Copy) -> None:
        resources, name = self._stacks[copy.stack], copy.name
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
        return indexes
