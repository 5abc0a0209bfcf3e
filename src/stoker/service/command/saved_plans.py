"""Saved plans: JSON to review, with the whole input sealed inside it by the state's key."""

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from msgspec import to_builtins
from msgspec.structs import replace

from stoker.engine.plan.selection import Selection
from stoker.engine.plan.within_plan import Step, exceeds
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options
from stoker.model.ages import check_keep_old
from stoker.model.changes import Change, Disruption
from stoker.model.errors import InputError, Location, Problem
from stoker.model.history import Move
from stoker.model.limits import Limits
from stoker.model.records import Input, Root
from stoker.model.redacted import Redacted
from stoker.runner.admission import Work
from stoker.runner.operation import PlannedOperation
from stoker.service.command.operations import disruption, log_in_for
from stoker.service.command.plan_apply import Choices, plan_apply
from stoker.service.command.workspace import Workspace
from stoker.service.common.planning import LocalPlan
from stoker.store import Projects, Store
from stoker.store.codec import decode, encode
from stoker.store.vault import WrongKey

_MARK, _FORMAT = "stoker_plan", 2
_SIZE_IN_REQUESTS = 4
"""A file may be this many times `max_request_bytes`, since it holds the input as text and also a diff of it."""
_SECRETS = ("OS::Heat::RandomString", "OS::Nova::KeyPair")
_PLAN_AGAIN = "Plan again."


class Saved(Redacted, frozen=True, kw_only=True):
    stack: str
    cloud: str
    account: tuple[str, str] | None = None
    input: Input
    delete_first: tuple[str, ...] = ()
    refresh_names: bool = False
    seen: str
    """The digest of the records that it was planned on."""
    shown: str
    """The digest of the rest of the file."""
    changes: Mapping[str, list[Any]]
    names: Mapping[str, str]
    taken_along: tuple[str, ...] = ()
    """The ids of the objects that it said would go with their parents."""
    format: int = 1
    project: str = ""
    check: bool = False
    moves: tuple[Move, ...] = ()
    moves_done: tuple[Move, ...] | None = None
    selection: Selection = Selection()
    keep_old: float | None = None
    revision: int | None = None

    def options(self, max_disruption: Disruption, keep_old: float | None) -> Options:
        if None not in (keep_old, self.keep_old) and keep_old != self.keep_old:
            raise InputError(Problem("the saved plan has another --keep-old", hint="Leave it out, or plan again."))
        return Options(
            delete_first=frozenset(self.delete_first),
            refresh_names=self.refresh_names,
            max_disruption=max_disruption,
            keep_old=self.keep_old if keep_old is None else keep_old,
            revision=self.revision,
        )


def not_an_apply() -> InputError:
    return InputError(Problem("only the plan of an apply can be saved"))


async def document_of(workspace: Workspace, plan: LocalPlan) -> dict[str, Any]:
    store, planned = workspace.store, plan.operation
    if planned.bundle is None or planned.work is not Work.APPLY:
        raise not_an_apply()
    await log_in_for(plan)
    planned.ledger.read_all()
    store.prepare()
    shown = {
        _MARK: _FORMAT,
        "stack": plan.stack,
        "cloud": plan.cloud,
        "state": _name_of(store),
        "moves": [{"from": it.old, "to": it.new} for it in plan.moves],
        "changes": [to_builtins(change) for change in plan.changes],
        "warnings": list(map(str, plan.warnings)),
    }
    saved = Saved(
        stack=plan.stack,
        cloud=plan.cloud,
        account=planned.world.cloud.known_account,
        input=planned.bundle.input,
        delete_first=tuple(sorted(planned.options.delete_first)),
        refresh_names=planned.options.refresh_names,
        seen=_digest_of_records(store, planned.ledger),
        shown=_digest(shown),
        changes={change.path: _summary(change) for change in plan.changes},
        names=dict(planned.plan.names),
        taken_along=tuple(planned.plan.removals.taken_along),
        format=_FORMAT,
        project=planned.ledger.root.project,
        check=planned.checked is not None,
        moves=planned.moves,
        moves_done=planned.moves_done,
        selection=planned.selection,
        keep_old=planned.options.keep_old,
        revision=planned.options.revision,
    )
    return {**shown, "sealed": base64.b64encode(store.database.vault.seal(encode(saved))).decode()}


def write(file: Path, document: Mapping[str, Any]) -> None:
    try:
        if file.is_file() and file.stat().st_size and not _is_a_plan(file):
            _refuse(file, "this file exists, and is not a saved plan", "Name another, or remove it.")
        file.write_text(json.dumps(document, indent=1) + "\n")
    except OSError as error:
        _refuse(file, f"cannot write the plan: {error.strerror}", "Name a file in a folder that can be written to.")


async def load(
    workspace: Workspace,
    name: str,
    document: dict[str, Any],
    file: str = "the plan",
    max_disruption: str | None = None,
    keep_old: float | None = None,
) -> LocalPlan:
    """Plans again from the saved input, and refuses any other outcome. `file` is how errors name the document."""
    check_keep_old(keep_old)
    store = workspace.store
    saved = _unseal(store, file, dict(document))
    root = workspace.stacks.holding(name)
    root = root or workspace.stacks.named(name) or await workspace.new_root(name)
    _check_owner(workspace, saved, file, root)
    stack = await workspace.open(replace(root, account=saved.account or root.account))
    if _digest_of_records(store, stack.ledger) != saved.seen:
        _refuse(file, f"the plan is stale: the stack {saved.stack} has changed since it was made", _PLAN_AGAIN)
    options = workspace.restricted(saved.options(disruption(max_disruption), keep_old))
    plan = await plan_apply(stack, saved.input, options, Choices(saved.check, saved.moves, saved.selection))
    _check_outcome(saved, file, plan.operation)
    return replace(plan, operation=replace(plan.operation, moves_done=saved.moves_done))


def _unseal(store: Store, file: str, shown: dict[str, Any]) -> Saved:
    if shown.get(_MARK) not in range(1, _FORMAT + 1):
        _refuse(file, "the plan was saved by a later Stoker, or was altered", "Use that Stoker, or plan again.")
    foreign = "the plan is foreign: it was made with another state, or another key"
    if not store.database.exists():
        _refuse(file, foreign, "Give the --state that it was made with.")
    try:
        saved = decode(
            Saved, store.database.vault.unseal(base64.b64decode(str(shown.pop("sealed", "")), validate=True))
        )
    except (WrongKey, ValueError):
        if shown.get("state") != _name_of(store):
            _refuse(file, foreign, "Give the --state that it was made with. If the key was rotated, plan again.")
        saved = None
    if saved is None or saved.shown != _digest(shown):
        _refuse(file, "the plan was altered after it was saved", _PLAN_AGAIN)
    return saved


def _check_owner(workspace: Workspace, saved: Saved, file: str, root: Root) -> None:
    """The file holds secrets that only the state's key opens, so a server opens it for no other project."""
    cloud = workspace.login.transport().name
    if workspace.stacks.own is not Projects.ALL:
        cloud = root.cloud
        if saved.project != root.project:
            _refuse(file, "the plan is foreign: it was not made in this project", _PLAN_AGAIN)
    for what, its, given in (("stack", saved.stack, root.name), ("cloud", saved.cloud, cloud)):
        if its != given:
            _refuse(file, f"the plan is foreign: it is for the {what} '{its}', not '{given}'", _PLAN_AGAIN)


def _digest_of_records(store: Store, ledger: Ledger) -> str:
    """Covers the records that a plan depends on, so a check that finds nothing new does not change it.

    For a stack that does not exist it covers how many stacks have had the name, so a create's plan applies only once.
    """
    root, copies = ledger.root, (replace(copy, live={}) for copy in ledger.copies.values())
    tables = copies, ledger.intents.values(), ledger.marks.values(), ledger.findings.values(), ledger.edits.values()
    records = [sorted(table, key=lambda record: record.key) for table in tables]
    own = [root.id, root.input, root.settled_input, root.protected] if root.epoch else store.uses_of(root) or None
    return hashlib.sha256(encode([own, records])).hexdigest()


def _check_outcome(saved: Saved, file: str, planned: PlannedOperation) -> None:
    """The same input and records may still give another plan, since a plan also reads the cloud."""
    for name, found in planned.plan.names.items():
        if saved.names.get(name, found) != found:
            _refuse(file, f"the plan is stale: {name} is another object now", _PLAN_AGAIN)
    agreed = Step(loses=frozenset(saved.taken_along))
    for part, path in planned.plan.removals.taken_along.items():
        if exceeds(agreed, Step(loses={part})):
            _refuse(file, f"the plan is stale: deleting {path} would take {part} along", _PLAN_AGAIN)
    now = {path: _summary(change) for path, change in planned.plan.changes.items()}
    if saved.format == 1:
        now |= _as_in_format_1(saved, planned)
    for path in {**saved.changes, **now}:
        if excess := exceeds(Step.parse(saved.changes.get(path)), Step.parse(now.get(path))):
            _refuse(file, f"the plan is stale: for {path} the apply would now {excess}", _PLAN_AGAIN)
        if now.get(path) != saved.changes.get(path):  # It does no more, but is not what was reviewed either.
            said, does = (it[path][0] if path in it else "nothing" for it in (saved.changes, now))
            how = f"said {said}, and it is {does} now" if said != does else f"has another {does} now"
            _refuse(file, f"the plan is stale: the cloud has changed, and for {path} it {how}", _PLAN_AGAIN)


def _as_in_format_1(saved: Saved, planned: PlannedOperation) -> dict[str, list[Any]]:
    """Plans of format 1 did not count deleting a random string, a key pair or their holder as `data-loss`."""
    losing = [planned.ledger.copies[key] for key in planned.plan.losses]
    secrets = {it.path for it in losing if it.kind in _SECRETS} - {it.path for it in losing if it.kind not in _SECRETS}
    return {
        path: [change.action, saved.changes[path][1], *_summary(change)[2:]]
        for path, change in planned.plan.changes.items()
        if path in saved.changes and (change.holder or path in secrets)
    }


def _summary(change: Change) -> list[Any]:
    return [change.action, change.disruption, change.order, [it.property for it in change.diff]]


def read(file: Path, limits: Limits) -> dict[str, Any]:
    most = _SIZE_IN_REQUESTS * limits.max_request_bytes
    try:
        with file.open("rb") as stream:
            if len(data := stream.read(most + 1)) > most:
                _refuse(file, f"a saved plan may have at most {most:,} bytes", "Raise STOKER_MAX_REQUEST_BYTES.")
        shown = json.loads(data)
    except OSError as error:
        _refuse(file, f"cannot read the plan: {error.strerror}", "Check the path.")
    except (ValueError, RecursionError):
        shown = None
    if not isinstance(shown, dict) or _MARK not in shown:
        _refuse(file, "this is not a saved plan, or it was altered or cut short", "Make one with `stoker plan --out`.")
    return shown


def _is_a_plan(file: Path) -> bool:
    with file.open("rb") as stream:
        return f'"{_MARK}"'.encode() in stream.read(32)


def _name_of(store: Store) -> str:
    return store.database.vault.name(b"saved plans")[:16]


def _digest(shown: Mapping[str, Any]) -> str:
    """Of the parsed JSON, so that a pipeline may indent the file or change its line ends."""
    return hashlib.sha256(json.dumps(json.loads(json.dumps(shown)), sort_keys=True).encode()).hexdigest()


def _refuse(file: Path | str, message: str, hint: str) -> NoReturn:
    raise InputError(Problem(message, Location(str(file)), hint)) from None
