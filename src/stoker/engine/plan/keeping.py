"""Chooses the old copies that a plan keeps: servers and volumes, with all that they need in order to come back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from stoker.engine.converge.rollback_rules import is_own
from stoker.engine.converge.tree import Tree, is_decided
from stoker.engine.graph.cycles import reachable
from stoker.engine.plan.old_copies import OldCopies
from stoker.model.changes import Action, Disruption
from stoker.model.clock import utc_text
from stoker.model.errors import Problem, listed
from stoker.model.paths import is_within, lineage
from stoker.model.records import Copy
from stoker.resources.registry import kind_of


def given_up(tree: Tree, doomed: Sequence[Copy]) -> set[str]:
    """The keys of the kept copies that the plan deletes before their time.

    Where something in use is deleted too, `--delete-first` is taken to mean only that.
    """
    named = frozenset() if tree.options.rolling_back else tree.options.delete_first
    named -= {path for copy in doomed if not copy.is_aside for path in lineage(copy.path)}
    kept = (copy for copy in doomed if copy.is_aside)
    return {it.key for it in kept if _goes_with_its_stack(tree, it) or not named.isdisjoint(lineage(it.path))}


def _goes_with_its_stack(tree: Tree, copy: Copy) -> bool:
    is_destroy = not tree.stacks
    return is_destroy or any(is_within(copy.path, it) for it in tree.options.scope.dropping)


def passed_over(tree: Tree) -> Iterator[Problem]:
    """Warns where the plan makes a new object, though the user may expect a kept one back."""
    kept = (it for it in tree.ledger.kept() if it.is_aside and kind_of(it).can_be_kept and it.key not in tree.chosen)
    nodes = filter(is_decided, (tree.nodes.get(copy.path) for copy in kept))
    if paths := sorted({node.path for node in nodes if node.decision.action in (Action.CREATE, Action.REPLACE)}):
        message = f"the kept copies of {listed(paths, 20)} are not taken back, and new objects are made"
        if tree.options.revision:
            yield Problem(message, hint="They are gone or broken, or do not fit what is asked for.")
        else:
            yield Problem(message, hint="To have them back, go back with --revision.")


def in_the_way(kept: Copy, why: str) -> Problem:
    assert kept.kept
    message = f"an old copy of {kept.path} is kept until {utc_text(kept.kept.until)}, and is in the way: {why}"
    return Problem(
        message,
        hint=f"To give it up now, with any data, first apply the stack as it is with --delete-first {kept.path}",
    )


class Keeping:
    """It runs once the plan knows which copies must be deleted first."""

    def __init__(self, tree: Tree, old: OldCopies, doomed: Sequence[Copy]) -> None:
        self._tree = tree
        self._ledger = tree.ledger
        self._old = old
        older = (it for it in doomed if not is_own(tree.options, it))  # Not a spare from an earlier try, say.
        self._going = [it for it in older if not it.is_aside and not old.is_retained(it)]
        self._within: defaultdict[str, list[Copy]] = defaultdict(list)
        self._blocked_by: defaultdict[str, list[Copy]] = defaultdict(list)
        for copy in self._going:
            for path in lineage(copy.path):
                self._within[path].append(copy)
            for blocker, _ in old.blockers(copy):
                self._blocked_by[blocker.key].append(copy)

    def dates(self) -> dict[str, float]:
        """For `Removals.keeping`. A copy that several need is kept as long as any of them."""
        can_keep, planned = set(self._can_keep()), self._old.planned
        aside = (it for it in self._ledger.kept() if it.is_aside and (it.key in planned.left or self._tree.stays(it)))
        wanted = [(it.kept.until, it) for it in aside if it.kept]
        wanted += ((it.kept.until, it) for it in self._going if it.kept and it.key in can_keep)
        if (seconds := self._tree.options.keep_old) is not None:
            until = self._tree.world.clock.now() + seconds
            wanted += ((until, it) for it in self._going if it.key in can_keep and kind_of(it).can_be_kept)
        dates: dict[str, float] = {}

        def needs(copy: Copy) -> Iterator[Copy]:
            return (it for it in self._needed_by(copy) if it.key in can_keep and it.key not in dates)

        for until, copy in sorted(wanted, key=lambda it: -it[0]):
            if copy.key not in dates:
                dates |= {it.key: until for it in reachable([copy], needs, lambda it: it.key)}
        return {key: until for key, until in dates.items() if key in can_keep}

    def not_kept(self) -> Iterator[Problem]:
        """Names the data that the plan loses at once, though it was asked to keep what it can."""
        paths: defaultdict[str, list[str]] = defaultdict(list)
        for node in self._tree.changing():
            if node.decision.reuses and node.decision.disruption is Disruption.DATA_LOSS:
                paths["its data is overwritten in place, as by a rebuild"].append(node.path)
        for copy in self._going:
            if copy.key not in self._old.planned.keeping and self._old.loss(copy) is Disruption.DATA_LOSS:
                paths[self._why_not(copy)].append(copy.path)
        return (Problem(f"--keep-old cannot keep {listed(sorted(set(its)), 20)}: {why}") for why, its in paths.items())

    def _why_not(self, copy: Copy) -> str:
        if not kind_of(copy).can_be_kept:
            return "it keeps only servers and volumes, and what they use"
        if copy.key in self._old.planned.first:
            return "it must be deleted first"
        return "the cloud deletes it along with its server" if copy.ready else "its create did not complete"

    def _can_keep(self) -> Iterator[str]:
        old, first = self._old, self._old.planned.first
        parts = {part.id for copy in self._going if copy.key in first for part in kind_of(copy).takes_along(copy)}
        for copy in self._going:
            is_lost = copy.key in first or copy.id in parts or self._ledger.is_being_deleted(copy)
            if not (is_lost or old.is_unusable(copy) or _goes_with_its_stack(self._tree, copy)):
                yield copy.key

    def _needed_by(self, copy: Copy) -> Iterator[Copy]:
        ledger, kind = self._ledger, kind_of(copy)
        holders = list(ledger.holders(copy))
        yield from (*holders, *ledger.used_by(copy), *self._blocked_by.get(copy.key, ()))
        # Its properties may have been worked out from these. Other objects, such as a firewall rule, must not linger.
        read = (it for reader in (copy, *holders) for path in reader.needs for it in self._within.get(path, ()))
        older = (it for it in read if not copy.kept or it.epoch < copy.kept.epoch)
        yield from (it for it in older if kind_of(it).has_address or not kind_of(it).service)
        for user in ledger.users_of(copy) if kind.has_address or kind.can_be_kept else ():
            bound = ledger.used_by(user) if kind_of(user).attachment else [user]
            yield from (it for it in bound if kind_of(it).has_address)
