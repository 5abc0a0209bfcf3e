"""The oracle of the sixth promise: nothing is lost unannounced.

What a write destroys is read from the cloud's own contents, and what a commit forgets from the ids and private keys in
the stored records. Both are held to what the user was shown and had allowed. None of the engine's rules is used.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from stoker.model.paths import is_within, last
from stoker.model.records import Copy, Progress, Verb
from stoker.sandbox import DEFAULT_PROJECT
from tests.simulation.broken import Broken, require
from tests.simulation.promises import TYPES, contents

OWNER, COLLEAGUE = DEFAULT_PROJECT, "colleague"
DATA_LOSS = "data-loss"
_PRIVATE_KEY = "private key"
_DATA = ("server", "volume", _PRIVATE_KEY)


@dataclass(frozen=True)
class Consent:
    """What the user had seen and allowed at the moment when a request was sent."""

    operation: int = 0
    """What the user asked for once. A command that is killed and run again is one operation, of two runs."""
    run: int = 0
    user: str = OWNER
    plan: Mapping | None = field(default_factory=dict)
    """The changes that were shown, by path. None where no plan is shown, so that only the guards bind."""
    max_disruption: str = DATA_LOSS
    protected: frozenset = frozenset()
    is_watcher: bool = False
    is_rollback: bool = False
    objects: Mapping = field(default_factory=dict)
    """By id: the kind and the path of each object that the stack had complete when the run began."""
    copies: tuple = ()
    """The path of each record that it had then, and whether its create was complete."""
    files: Mapping = field(default_factory=dict)
    """The templates that the plan was made for."""


@dataclass
class Holding:
    """An object whose create has completed, or a saved private key. From then on the user may rely on it."""

    kind: str
    id: str
    path: str
    """Where the stack last had it. Empty for one that was made by hand."""
    made: Consent
    """That of the request which made it, or last wiped it."""
    completed: Consent = field(default_factory=Consent)
    """That which held when its create completed."""
    is_let_go: bool = False
    """The stack no longer knows it, and rightly so."""
    kept_until: float | None = None
    """Set while it is put aside. Its loss at that time was judged when that began."""

    def __str__(self):
        return f"the {self.kind} of {self.path}" if self.path else f"the {self.kind} that was made by hand"


class Oracle:
    def __init__(self, scene):
        self._scene = scene
        self._serials = count(1)
        self.consent = Consent()
        self._holdings = {}
        self._made = {}
        """By id: the consent under which each object was asked for."""
        self._gone = set()
        self._copies = {}
        self.paths = {}
        """By id: where the stack last had each object, complete or not."""
        self._retained = set()
        """The names of the resources that a template has given `deletion_policy: Retain`."""
        self._released = set()
        self._denied = set()
        """The ids of the objects of which their own service has said, wrongly, that they do not exist."""

    # What the user does

    def begin(self):
        """An operation, which may lose nothing until it is shown or said to."""
        self.require_all_there()
        serial, now = next(self._serials), self.consent
        self.consent = Consent(serial, serial, now.user, protected=now.protected)
        self._released.clear()

    def allow(self, changes, max_disruption=DATA_LOSS, *, tree=None, is_watcher=False, moves=()):
        """A run begins, with the changes of its plan for this tree, or with None."""
        plan = None if changes is None else {change.path: change for change in changes}
        terms = {"plan": plan, "max_disruption": max_disruption, "is_watcher": is_watcher, "is_rollback": False}
        held = (it for it in self._holdings.values() if not it.is_let_go and it.kind != _PRIVATE_KEY)
        terms["objects"] = {it.id: (it.kind, _after(moves, it.path)) for it in held if not self._has_expired(it)}
        terms["copies"] = tuple((_after(moves, it.path), it.ready) for it in self._copies.values())
        self.amend(run=next(self._serials), files=tree.files() if tree else {}, **terms)

    def amend(self, **terms):
        self.consent = replace(self.consent, **terms)

    def note_template(self, tree):
        for text in tree.files().values():
            resources = json.loads(text)["resources"].items()
            self._retained |= {name for name, it in resources if it.get("deletion_policy") == "Retain"}

    def note_release(self, path):
        self._released.add(path)

    def note_denial(self, physical_id):
        self._denied.add(physical_id)

    def note_made_by_hand(self, kind, physical_id):
        self._holdings[physical_id] = Holding(kind, physical_id, "", Consent(), is_let_go=True)

    def note_deleted_by_hand(self):
        for holding in self._absent():
            self._strike_off(holding.id)

    def let_go(self):
        """What is alive, and is the user's to look after."""
        return [it for it in self._holdings.values() if it.is_let_go]

    def require_all_there(self):
        """In case the cloud takes along something that `_destroyed_by` does not know of."""
        absent = self._absent()
        require(not absent, f"no write explains the loss of {', '.join(map(str, absent))}")

    def _has_expired(self, holding):
        return holding.kept_until is not None and holding.kept_until <= self._scene.timeline.now()

    def _absent(self):
        there = contents(self._scene.sandbox) if self._holdings else {}
        return [it for it in self._holdings.values() if it.kind != _PRIVATE_KEY and it.id not in there]

    # What the cloud carries out

    def destroyed_by(self, request):
        """The id of what the request would destroy if it landed now, how, and the ids of what would go along."""
        _, collection, *rest = request.path.split("/")
        action = next(iter(request.body)) if request.method == "POST" and rest[1:] == ["action"] else ""
        if action == "rebuild":
            return rest[0], "wiped", []
        if action != "forceDelete" and not (request.method == "DELETE" and len(rest) == 1):
            return None
        found = self._scene.sandbox.request(
            request.service, "GET", f"/{collection}/{rest[0]}", version="2.3" if collection == "servers" else None
        ).body
        volumes = found.get("server", {}).get("os-extended-volumes:volumes_attached", ())
        parts = found.get("network", {}).get("subnets", ())
        return rest[0], "deleted", [*(it["id"] for it in volumes if it["delete_on_termination"]), *parts]

    def note_write(self, request, response, consent, destroyed):
        if destroyed:
            self._judge_destruction(*destroyed, consent)
        elif request.method == "POST" and request.path.count("/") == 1:
            [made] = response.body.values()
            self._made[physical_id := made.get("id") or made["name"]] = consent
            self._gone.discard(physical_id)  # A key pair's name can be used again.

    def _judge_destruction(self, physical_id, deed, along, consent):
        if holding := self._holdings.get(physical_id):
            self._judge(holding, deed, consent)
        for other in filter(None, map(self._holdings.get, along)):
            parent = holding if other.kind == "subnet" else None
            self._judge(other, f"deleted along with {holding or physical_id}", consent, part_of=parent)
        if deed == "deleted":
            for each in (physical_id, *along):
                self._strike_off(each)
        elif holding:
            holding.made = consent

    def _strike_off(self, physical_id):
        self._holdings.pop(physical_id, None)
        self._gone.add(physical_id)

    # What the state records

    def note_commit(self, batch):
        for event in batch.events:
            if not event.path and event.progress is Progress.IN_PROGRESS:
                if event.verb is Verb.ROLLBACK:
                    self.amend(is_rollback=True)
                elif self.consent.is_watcher and batch.root and event.stack == batch.root.id:
                    self.amend(run=next(self._serials))  # Each of its heals is an operation.
            elif event.status == "CREATE_COMPLETE" and event.type in TYPES:  # Its record may go in the same commit.
                self._hold(TYPES[event.type], event.id, event.path, event.id)
        if copies := {key: copy for (kind, key), copy in batch.records.items() if kind is Copy}:
            self._copies = {key: copy for key, copy in {**self._copies, **copies}.items() if copy}
            self._follow_records()

    def _hold(self, kind, key, path, physical_id):
        if key and key not in self._gone:
            new = Holding(kind, key, path, self._made[physical_id], self.consent)
            self.paths[physical_id] = path
            holding = self._holdings.setdefault(key, new)
            holding.path, holding.is_let_go = path, False

    def _follow_records(self):
        known = set()
        for copy in self._copies.values():
            if (kind := TYPES.get(copy.type)) and copy.id:
                private_key = copy.attributes.get("private_key")
                known |= {copy.id, private_key}
                self.paths[copy.id] = copy.path
                if copy.ready:
                    self._hold(kind, copy.id, copy.path, copy.id)
                    self._hold(_PRIVATE_KEY, private_key, copy.path, copy.id)
                for holding in filter(None, map(self._holdings.get, (copy.id, private_key))):
                    if copy.is_aside and holding.kept_until is None:
                        self._judge(holding, "put aside", self.consent)
                    holding.kept_until = copy.kept.until if copy.is_aside else None
        for holding in [it for it in self._holdings.values() if it.id not in known and not it.is_let_go]:
            if holding.kind == _PRIVATE_KEY:
                self._judge(self._holdings.pop(holding.id), "dropped", self.consent)
            else:
                self._judge_forgetting(holding)
                holding.is_let_go = True

    # The promise

    def _judge_forgetting(self, holding):
        consent = self.consent
        if holding.path in self._released or last(holding.path) in self._retained:
            self._scene.occur("loss", "let go by name")
        elif holding.id in self._denied:
            if not any(it.path == holding.path and it.ready for it in self._copies.values()):
                self._complain(f"{holding} was forgotten before its successor was complete")
            self._scene.occur("loss", "forgotten once it had a successor")
        elif holding.kind == "keypair" and holding.made.user != consent.user:
            self._judge(holding, "left behind", consent, is_data=True)
            if consent.plan is not None and "another user" not in _reasons(consent, holding.path):
                self._complain(f"{holding} was left behind, and the plan did not say so")
        else:
            self._complain(f"{holding} is still in the cloud, and the stack has forgotten it")

    def _judge(self, holding, deed, consent, *, part_of=None, is_data=False):
        """A part that goes with its parent counts as data, and is announced on the parent."""
        is_data = is_data or bool(part_of) or holding.kind in _DATA
        if self._has_expired(holding):
            self._scene.occur("loss", "kept until its time was over")
        elif holding.kept_until is not None:
            self._complain(f"{holding} was {deed}, though it was to be kept for longer")
        elif _is_own(holding, consent):
            self._scene.occur("loss", "made by the same operation")
        elif objection := _protection(holding, consent) or (is_data and _objection(part_of or holding, consent)):
            self._complain(f"{holding} was {deed}, though {objection}")
        elif is_data:
            if "stays in the cloud" in _reasons(consent, holding.path):
                self._complain(f"{holding} was {deed}, though the plan said that it stays")
            self._scene.occur("loss", f"{holding.kind} {deed.partition(' with ')[0]}")

    def _complain(self, complaint):
        self._scene.timeline.escaped.append(Broken(f"unannounced loss: {complaint}"))


def _after(moves, path):
    for it in moves:
        path = it.new + path.removeprefix(it.old) if is_within(path, it.old) else path
    return path


def _is_own(holding, consent):
    """What a killed run has made counts only in the rollback, or where the new plan shows it as a roll's spare."""
    made, change = holding.made, (consent.plan or {}).get(holding.path)
    # Overlapping requests have no plan to show a spare in, so there only what holds no data passes for one.
    may_be_spare = bool(change and change.temporary) if consent.plan else holding.kind not in _DATA
    if consent.plan is None and made.operation == consent.operation and holding.completed.run == consent.run:
        return True  # The request that it overlaps had only begun to make it.
    is_spare = may_be_spare and holding.completed.operation == consent.operation
    return made.run == consent.run or is_spare or (made.operation == consent.operation and consent.is_rollback)


def _protection(holding, consent):
    return any(is_within(holding.path, path) for path in consent.protected) and "it is protected"


def _objection(holding, consent):
    """Why this data may not be destroyed, if there is a reason."""
    if consent.is_rollback:
        return "it is older than the operation that is rolled back"
    if consent.max_disruption != DATA_LOSS:
        return f"the most disruption allowed is {consent.max_disruption}"
    if consent.is_watcher and holding.kind != "server":
        return "the watcher may destroy only servers"
    if consent.plan is not None and (change := consent.plan.get(holding.path)) is None:
        return "no plan has shown it"
    if consent.plan is not None and change.disruption != DATA_LOSS:
        return f"the plan said {change.action} [{change.disruption}] of {holding.path}"
    return ""


def _reasons(consent, path):
    change = (consent.plan or {}).get(path)
    return "; ".join(change.reasons) if change else ""
