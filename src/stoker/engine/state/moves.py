"""Move, release and protect: the commands that change only the records, and never the cloud."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from stoker.cloud import SandboxTransport
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger, unplaced
from stoker.engine.state.status import shown_at, shown_copies
from stoker.engine.state.terms import UNPLACED
from stoker.model.errors import InputError, Problem
from stoker.model.history import Move
from stoker.model.paths import is_below, is_within, last, lineage, parent
from stoker.model.records import Copy, Progress, Root, Verb
from stoker.model.sites import HOME, Site
from stoker.resources.holder import HolderType
from stoker.resources.holder_notes import data_with, notes_of
from stoker.resources.registry import is_holder, kind_of
from stoker.store import LOCAL, Store, UnreadableRoot, intact


def move(ledger: Ledger, events: Events, old: str, new: str) -> None:
    """If the new path's holder does not exist, the copies are unplaced until an apply makes it."""

    def moved(path: str) -> str:
        return new + path.removeprefix(old) if is_within(path, old) else path

    _check_move(ledger.root, old, new)
    _read_for_move(ledger, old, new)
    staying = [copy for copy in ledger.copies.values() if not is_within(copy.path, old)]
    tops, home = _at(ledger, old), home_for(ledger, new, staying)
    refuse_other_site(ledger, old, _site_of_stack(ledger, tops[0].stack) or tops[0].site, home)
    left_aside = _left_aside(ledger, tops[0], home)
    _supersede_kept(ledger, new)
    _leave(ledger, tops[0])
    for top in tops:
        if ledger.credential_of(top) and (outline := ledger.outlines.get(top.stack)):
            ledger.amend(top.key, formerly=(*top.formerly, f"{outline.name}/{top.stack}/{top.name}"))
    for copy in list(ledger.copies.values()):
        needs = tuple(map(moved, copy.needs))
        if is_within(copy.path, old) and copy.key not in left_aside:
            stack = home if copy.path == old else copy.stack
            stack = unplaced(parent(moved(copy.path))) if stack == unplaced(parent(copy.path)) else stack
            ledger.relocate(copy, stack, moved(copy.path))
        ledger.amend(copy.key, needs=needs)
    for edit in [it for it in ledger.edits.values() if is_within(it.path, old)]:
        ledger.put(replace(edit, path=moved(edit.path)))
    for settled in [it for it in ledger.settled_edits.values() if is_within(it.edit.path, old)]:
        ledger.put(replace(settled, edit=replace(settled.edit, path=moved(settled.edit.path))))
    join_stack(ledger, top := ledger.copies[tops[-1].key])
    root = ledger.root
    protected = list(map(moved, root.protected))
    if any(is_within(old, it) for it in root.protected) and not any(is_within(new, it) for it in protected):
        protected.append(new)  # It is moved out of a protected holder, and must stay protected.
    ledger.amend_root(protected=tuple(protected), followers=tuple(map(moved, root.followers)))
    ledger.amend_root(owed=tuple(map(moved, root.owed)))
    ledger.amend_root(suspended=tuple(map(moved, root.suspended)))
    note_departure(ledger, old)
    note_arrival(ledger, new)
    events.remark(top, f"moved from {old}")


def move_in_apply(ledger: Ledger, events: Events, it: Move) -> None:
    """It is stored together with the input that goes with it, so that input does not undo it."""
    root = ledger.root
    if shown_at(ledger, it.old):
        move(ledger, events, it.old, it.new)
    else:
        _move_kept(ledger, it.old, it.new)
    ledger.amend_root(arrived=root.arrived, departed=root.departed, has_left_settled=True)


def release(ledger: Ledger, events: Events, path: str) -> list[Copy]:
    """Forgets the resource and its contents, and returns them."""
    ledger.read_all()
    going = [copy for copy in ledger.copies.values() if is_within(copy.path, path)]
    if unsure := next((copy for copy in going if copy.key in ledger.intents and not copy.id), None):
        hint = "Apply the stack again, which finds out."
        raise InputError(Problem(f"the create of {unsure.path} went unanswered, so its id is not known", hint=hint))
    for copy in going:
        for user in ledger.users_of(copy):
            if any(part.id == copy.id for part in kind_of(user).takes_along(user)) and not is_within(user.path, path):
                message = f"the cloud would still delete {copy.path} along with {user.path}"
                raise InputError(Problem(message, hint=f"Release {user.path} first."))
    _leave(ledger, _at(ledger, path)[0])
    for copy in reversed(going):
        events.of_copy(copy, Verb.DELETE, Progress.COMPLETE, "released: the object is left in the cloud")
        events.of_nested(copy, Verb.DELETE, Progress.COMPLETE)
        ledger.forget(copy.key)
    ledger.amend_root(protected=tuple(it for it in ledger.root.protected if not is_within(it, path)))
    ledger.amend_root(suspended=tuple(it for it in ledger.root.suspended if not is_within(it, path)))
    note_departure(ledger, path)
    return going


def release_kept(ledger: Ledger, events: Events, copies: Sequence[Copy]) -> None:
    """Their objects then stay for good."""
    for copy in reversed(copies):
        events.of_copy(copy, Verb.DELETE, Progress.COMPLETE, "released: the kept object is left in the cloud")
        ledger.forget(copy.key)
    if not ledger.kept():
        ledger.amend_root(kept_until=None)


def protection(root: Root, path: str, guarded: str, effect: str, *, elsewhere: bool = False) -> Problem:
    name = f"{path} of the stack {root.name}" if elsewhere else path
    subject = f"{name} is protected" if path == guarded else f"{name} is in {guarded}, which is protected"
    return Problem(f"{subject}, and {effect}", hint=f"To allow that: stoker protect {root.name} {guarded} --clear")


def refuse_owned(store: Store, ledger: Ledger, taken: list[Copy]) -> None:
    """Refuses objects that another stack owns, since either stack could then delete them."""
    wanted: defaultdict[tuple[str, str], list[Copy]] = defaultdict(list)
    for copy in (it for it in taken if it.id and not it.external):
        wanted[copy.kind, str(copy.id)].append(copy)
    for root, copy in store.copies_with_ids(physical_id for _, physical_id in wanted):
        ours = () if copy.external else wanted.get((copy.kind, copy.id or ""), ())
        if any(_may_be_one_object(ledger.root, it, root, copy) for it in ours):
            if ledger.root.project not in (LOCAL, root.project):  # Its names are not this user's to see.
                raise InputError(Problem(f"{copy.id} is in another project's stack already"))
            intact(root)
            hint = f"Let go of it there first: stoker release {root.name} {copy.path}"
            raise InputError(Problem(f"{copy.id} is {copy.path} of the stack {root.name} already", hint=hint))


def _may_be_one_object(our_root: Root, ours: Copy, root: Root, copy: Copy) -> bool:
    """For two copies with one id. Where that is a name, each project has its own, or for key pairs each user."""
    if isinstance(root, UnreadableRoot):
        return True
    accounts = {its.site.account(it.account) for it, its in ((our_root, ours), (root, copy)) if it.account}
    if len({region for _, region in accounts} - {""}) > 1 and kind_of(copy).service != "identity":
        return False
    if root.cloud != our_root.cloud:  # One cloud may have several names, but a sandbox may have a real one's ids.
        is_real = SandboxTransport.name not in (root.cloud, our_root.cloud)
        return is_real and len(accounts) == 1 and bool(root.account and our_root.account) and _is_one_users(ours, copy)
    kind = kind_of(copy)
    if kind.admin or kind.foresee_reference(copy.properties) is None:
        return True
    return _is_one_users(ours, copy) if "owner" in copy.data else len(accounts) < 2


def _is_one_users(*copies: Copy) -> bool:
    return len({it.data["owner"] for it in copies if "owner" in it.data}) < 2


def note_arrival(ledger: Ledger, path: str) -> None:
    root = ledger.root
    ledger.amend_root(arrived=(*root.arrived, path), departed=tuple(it for it in root.departed if it != path))
    for snapshot in list(ledger.snapshots.values()):
        ledger.put(replace(snapshot, arrived=(*snapshot.arrived, path)))


def note_departure(ledger: Ledger, path: str) -> None:
    root = ledger.root
    arrived = tuple(it for it in root.arrived if not is_within(it, path))
    ledger.amend_root(arrived=arrived, departed=(*root.departed, path))


def home_for(ledger: Ledger, path: str, others: Sequence[Copy]) -> str:
    """The stack in which a copy that comes to this path is recorded."""
    if not all(path.split("/")):
        raise InputError(Problem(f"'{path}' is not a path", hint="Join the resources' names with single slashes."))
    others = [copy for copy in others if not copy.is_aside]
    if taken := next((copy for copy in others if is_within(copy.path, path)), None):
        hint = "Move that away or release it first."
        raise InputError(Problem(f"{ledger.root.name} has a resource {taken.path} already", hint=hint))
    above = set(lineage(parent(path)))
    if leaf := next((copy for copy in others if copy.path in above and not is_holder(copy)), None):
        raise InputError(Problem(f"{leaf.path} is no nested stack or group, so nothing can be in it"))
    holders = _in_one_stack([copy for copy in others if copy.path == parent(path)])
    if len(holders) > 1:
        raise _half_replaced(parent(path))
    return ledger.root.id if not above else str(holders[0].id) if holders else unplaced(parent(path))


def refuse_other_site(ledger: Ledger, path: str, site: Site, home: str) -> None:
    """A record cannot take its object to another region. For a stack that does not exist yet, the plan checks that."""
    if (there := _site_of_stack(ledger, home)) and there.place != site.place:
        hint = "An object cannot change its region or project. Apply a template that makes a new one there."
        raise InputError(Problem(f"{path} is in {site}, but the stack that would have it is in {there}", hint=hint))


def _site_of_stack(ledger: Ledger, stack: str) -> Site | None:
    if stack == ledger.root.id:
        return HOME
    return holder.site if (holder := ledger.with_id(stack)) else None


def join_stack(ledger: Ledger, copy: Copy) -> None:
    """Adds the copy to its stack's outline, and to its group's members."""
    if outline := ledger.outlines.get(copy.stack):
        ledger.put(replace(outline, resources={copy.name: [copy.type], **outline.resources}))
    _regroup(ledger, copy, present=True)
    if copy.stack == unplaced(parent(copy.path)):  # The stack that it waits for may be a new member of a group.
        member = next((it for it in lineage(copy.path) if shown_at(ledger, parent(it))), None)
        if member and member != copy.path and (group := shown_at(ledger, parent(member))):
            _regroup(ledger, replace(copy, path=member, stack=str(group.id)), present=True)


def place(ledger: Ledger, path: str, stack: str) -> None:
    """Puts the copies that were moved to this path into its nested stack, now that the stack has an id."""
    for copies in list(ledger.resources(unplaced(path)).values()):
        for copy in list(copies.values()):
            ledger.relocate(copy, stack, copy.path)


def _read_for_move(ledger: Ledger, old: str, new: str) -> None:
    """What moves, what depends on that, and what is at the new path. After an unfinished update, anything may.

    Each look-up here is made only so that the ledger reads what it finds.
    """
    root, top = ledger.root, shown_at(ledger, old)
    if not (top and root.followed_input) or root.followers or any(it.diverged for it in ledger.outlines.values()):
        ledger.read_all()
        return
    shown_at(ledger, new)
    for path in (old, *shown_copies(ledger, old)):
        ledger.waiters(path)
    outline = ledger.outlines.get(top.stack)
    for name, (_, *needs) in outline.resources.items() if outline else ():
        if top.name in needs:
            ledger.copies_of(top.stack, name)


def _check_move(root: Root, old: str, new: str) -> None:
    if new == old:
        raise InputError(Problem(f"{old} is there already"))
    if crossed := next((it for it in root.suspended if is_below(old, it) != is_below(new, it)), None):
        hint = "Resume it first, with `openstack stack resume`."
        raise InputError(Problem(f"{crossed} is suspended, so nothing can be moved into or out of it", hint=hint))


def _leave(ledger: Ledger, copy: Copy) -> None:
    if outline := ledger.outlines.get(copy.stack):
        rest = {
            name: [kind, *(it for it in needs if it != copy.name)]
            for name, (kind, *needs) in outline.resources.items()
            if name != copy.name
        }
        ledger.put(replace(outline, resources=rest))
    _regroup(ledger, copy, present=False)


def _regroup(ledger: Ledger, copy: Copy, *, present: bool) -> None:
    if (holder := next(ledger.holders(copy), None)) and isinstance(kind := kind_of(holder), HolderType):
        child = kind.regrouped(notes_of(holder).child, last(copy.path), present=present)
        ledger.amend(holder.key, data=data_with(holder, child=child))


def _at(ledger: Ledger, path: str) -> list[Copy]:
    return _in_one_stack([copy for copy in ledger.copies.values() if copy.path == path and not copy.is_aside])


def kept_within(ledger: Ledger, path: str) -> list[Copy]:
    return [copy for copy in ledger.kept() if copy.is_aside and is_within(copy.path, path)]


def _left_aside(ledger: Ledger, top: Copy, home: str) -> set[str]:
    """The kept copies at and below its path that do not move with it, as they are not its own old ones."""

    def stays(copy: Copy) -> bool:
        its_top = next((it for it in (copy, *ledger.holders(copy)) if it.path == top.path), copy)
        is_superseded = its_top.kept is not None and its_top.kept.is_superseded
        return its_top.stack != top.stack or (its_top.is_aside and (is_superseded or home.startswith(UNPLACED)))

    return {copy.key for copy in kept_within(ledger, top.path) if stays(copy)}


def _supersede_kept(ledger: Ledger, path: str) -> None:
    for copy in kept_within(ledger, path):
        ledger.amend(copy.key, kept=copy.kept and replace(copy.kept, is_superseded=True))


def _move_kept(ledger: Ledger, old: str, new: str) -> None:
    """Going back undoes the move of a resource that has been dropped since, and of which only kept copies are left."""
    if not (home := home_for(ledger, new, ledger.copies.values())).startswith(UNPLACED):
        for copy in kept_within(ledger, old):
            ledger.relocate(copy, home if copy.path == old else copy.stack, new + copy.path.removeprefix(old))


def _in_one_stack(copies: list[Copy]) -> list[Copy]:
    if len({copy.stack for copy in copies}) > 1:
        raise _half_replaced(parent(copies[0].path))
    return copies


def _half_replaced(path: str) -> InputError:
    return InputError(Problem(f"the replacement of {path} is unfinished", hint="Apply the stack first."))
