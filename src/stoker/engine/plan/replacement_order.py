"""Plans how old copies make way for new ones: who hands over, and who is deleted first."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from types import MappingProxyType
from typing import Self

from msgspec.structs import replace

from stoker.cloud import CloudError
from stoker.engine.converge.decide import Displaced
from stoker.engine.converge.rollback_rules import is_own, may_not_go, with_all_they_need
from stoker.engine.converge.tree import DecidedNode, Tree
from stoker.engine.plan.clearing import Clearing
from stoker.engine.plan.execution_plan import Removals
from stoker.engine.plan.keeping import Keeping, given_up, in_the_way, passed_over
from stoker.engine.plan.obstacles import Obstacles, by_holder, gives_up, worst_case
from stoker.engine.plan.old_copies import OldCopies
from stoker.engine.plan.protections import Protections
from stoker.engine.state.kept import expired
from stoker.engine.state.observe import observe_if_in_doubt
from stoker.engine.state.options import Update
from stoker.engine.state.type_context import CopyContext
from stoker.model.changes import Action
from stoker.model.clock import utc_text
from stoker.model.errors import Problem, listed, suggest
from stoker.model.masking import scrub
from stoker.model.paths import lineage
from stoker.model.records import Copy, Health
from stoker.model.waiting import all_of
from stoker.resources.base import StepFailed
from stoker.resources.copies import secrets_of
from stoker.resources.holder import HolderType
from stoker.resources.registry import holds_data, is_holder, kind_of
from stoker.resources.roles import Part


class ReplacementOrder:
    """Runs after the plan's walk, since only then is it known which copies stay."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._ledger = tree.ledger
        self._doomed = tree.unchosen()
        doomed = frozenset(copy.key for copy in self._doomed)
        self.old = OldCopies(tree.ledger, Removals(doomed=doomed, abandoning=tree.options.scope.abandoning))
        self._first: dict[str, str] = {}
        """By the key of each copy that is deleted first: the path of a step that needs it gone."""
        self._yielded: set[tuple[str, str]] = set()
        self._handing: dict[tuple[str, str], Copy] = {}
        self._taking: list[tuple[str, str]] = []
        """Pairs of a path that takes a claim, and the path whose own update gives it up."""
        self.notes: defaultdict[str, list[str]] = defaultdict(list)
        """By path: what the plan tells the user about the order, and about what a delete takes along."""
        self.waits: list[tuple[str, str]] = []
        """Pairs of a path and another whose step must come first, to give up a claim or to make use of a free way."""
        self.displaced: dict[str, Displaced] = {}
        """See `Clearing`."""
        self.problems: list[Problem] = []
        self.shortfalls: list[Problem] = []
        """The obstacles that this tree can do nothing about."""
        self.warnings: list[Problem] = []

    async def arrange(self) -> Self:
        self._leave_kept()
        self._read_new_template()
        self._amend(health=MappingProxyType(await self._health()))
        self._spare_older()
        if self._tree.options.rolling_back:
            self._limit_rollback()
        self.problems += self._obey_delete_first()
        for node in self._tree.changing():
            self._make_way_for(node)
        self.waits += self._taking
        await self._clear_obstacles()
        self._amend(first=frozenset(self._first), yields=frozenset(self._yielded))
        self._keep_old()
        for (key, note), copy in self._handing.items():
            if key not in self._first and copy.is_aside:
                self.warnings.append(Problem(f"the kept copy of {copy.path} changes: {note}"))
            elif key not in self._first:
                self.notes[copy.path].append(note)
        for copy in self._doomed:
            await self._check_delete(copy)
        await self._note_side_losses()
        self._warn_of_spared()
        return self

    def _amend(self, **fields: object) -> None:
        """Adds to the result. Each later step sees it through the rules of `OldCopies`."""
        self.old.planned = replace(self.old.planned, **fields)

    def _leave_kept(self) -> None:
        """What an earlier plan has put aside stays. An update deletes it once its time is over."""
        tree = self._tree
        if self._ledger.root.kept_until is None:
            return
        going = given_up(tree, self._doomed)
        aside = {copy.key for copy in self._doomed if copy.is_aside} - going
        for copy in (it for it in self._doomed if it.key in going):
            assert copy.kept
            self.notes[copy.path].append(f"the copy that was kept until {utc_text(copy.kept.until)} is given up")
        self.warnings += () if tree.options.only_repairs else passed_over(tree)
        is_update = isinstance(tree.options.mode, Update) and not tree.options.is_maintenance
        due = [it for it in expired(self._ledger, tree.world.clock.now()) if it.key in aside] if is_update else []
        self._first |= {copy.key: copy.path for copy in due}
        self._amend(left=frozenset(aside - self._first.keys()), expired=frozenset(self._first))
        self._doomed = [copy for copy in self._doomed if copy.key not in aside]
        if paths := sorted({copy.path for copy in due if not is_holder(copy)}):
            self.warnings.append(Problem(f"the time is over for the kept copies of {listed(paths)}, which are deleted"))

    def _keep_old(self) -> None:
        tree = self._tree
        if tree.options.keep_old is None and self._ledger.root.kept_until is None:
            return
        keeping = Keeping(tree, self.old, self._doomed)
        self._amend(keeping=MappingProxyType(keeping.dates()))
        for key, until in self.old.planned.keeping.items():
            copy = self._ledger.copies[key]
            why = "" if kind_of(copy).can_be_kept else ", for the sake of a kept server or volume"
            self.notes[copy.path].append(f"the old copy is kept until {utc_text(until)}{why}, and is then deleted")
        self.warnings += () if tree.options.keep_old is None else keeping.not_kept()

    def _spare(self, staying: Sequence[Copy]) -> None:
        if staying:
            self._amend(left=self.old.planned.left | with_all_they_need(self._ledger, staying, self.old.doomed))

    def _spare_older(self) -> None:
        """Notes the doomed copies that a rollback leaves, or has left, for a later plan."""
        ledger, options, old = self._ledger, self._tree.options, self.old
        there = (copy for copy in self._doomed if old.health(copy) is not Health.MISSING and not copy.kept)
        older = [copy for copy in there if may_not_go(ledger, options, copy) and not old.planned.abandons(copy.path)]
        kept = [it.copy for it in self._tree.decided() if it.copy and it.decision.defers_harm]
        self._spare([*older, *kept])

    def _limit_rollback(self) -> None:
        """A rollback deletes no object that the stack was only given, and all that it made itself."""
        parts = ((part, copy.site) for copy in self._doomed for part in kind_of(copy).takes_along(copy))
        given = {(part.id, False, site.place) for part, site in parts if not self._ledger.with_id(part.id, site)}
        self._amend(external_ids=self.old.planned.external_ids | given)
        for copy in self._doomed:
            # The cloud deletes it with its parent anyway. If released, it would look like a stranger's after a crash.
            if copy.policy == "Retain" and is_own(self._tree.options, copy) and self.old.lost_parent(copy):
                self._amend(policies=MappingProxyType({**self.old.planned.policies, copy.key: "Delete"}))

    async def _note_side_losses(self) -> None:
        """Notes what each delete takes along, or leaves behind."""
        updated = (it for it in self._tree.changing() if it.decision.action is Action.UPDATE)
        self._amend(updated=MappingProxyType({it.key: it.wanted.uses for it in updated if it.key}))
        there = (copy for copy in self._doomed if copy.id and self.old.health(copy) is not Health.MISSING)
        deleted = [copy for copy in there if kind_of(copy).service and not self.old.is_retained(copy)]
        found = list(zip(deleted, await all_of([self._ask_about(copy) for copy in deleted]), strict=True))
        protections = Protections(self._tree.world, self._ledger)
        refusals = {copy.key: protections.refusals(copy, parts) for copy, (parts, _) in found}
        if self._tree.options.rolling_back:
            self._spare([copy for copy, (parts, _) in found if parts or refusals[copy.key]])
        with_side_loss: set[str] = set()
        taken_along: dict[str, str] = {}
        for copy, (parts, left_behind) in found:
            if copy.key in self.old.planned.left:
                continue
            self.problems += refusals[copy.key]
            if parts or left_behind:
                with_side_loss.add(copy.key)
            if parts:
                taken_along |= {part.id: copy.path for part in parts}
                self.notes[copy.path].append(f"the cloud deletes {listed(list(map(str, parts)))} along with it")
            if left_behind:
                self.notes[copy.path].append(left_behind)
                self.warnings.append(Problem(f"{copy.path}: {left_behind}"))
        self._amend(with_side_loss=frozenset(with_side_loss), taken_along=MappingProxyType(taken_along))

    def _warn_of_spared(self) -> None:
        if paths := sorted({it.path for it in self._doomed if it.key in self.old.planned.left and not is_holder(it)}):
            hint = "An apply would delete that, unless the template has it again."
            self.warnings.append(Problem(f"a rollback has spared {listed(paths)}, which stays", hint=hint))

    async def _ask_about(self, copy: Copy) -> tuple[list[Part], str]:
        context = self._context(copy)
        try:
            parts = await self.old.foreign_parts(context, self._tree.options)
            return parts, scrub(await kind_of(copy).left_behind(context), secrets_of(copy))
        except (StepFailed, CloudError):  # The apply asks again, and stops the delete if it gets no answer.
            return [], ""

    def _context(self, copy: Copy) -> CopyContext:
        first = self._first.keys()
        kept = partial(self.old.outlives, first) if copy.key in first else self.old.outlives_cleanup
        return CopyContext(self._tree.world, self._ledger, copy, kept)

    def _read_new_template(self) -> None:
        """The new template decides which objects are external, and the deletion policy of a replaced copy."""
        nodes, policies = self._tree.nodes, {}
        # An attachment may borrow the id of an external object, and is not that object.
        external = (it for it in self._tree.decided() if isinstance(it.wanted.external_id, str))
        external_ids = frozenset((it.wanted.external_id, it.kind.attachment, it.site.place) for it in external)
        for copy in self._doomed:
            if self._ledger.is_being_deleted(copy) and not holds_data(copy):  # It is too late to retain it.
                continue
            node = nodes.get(copy.path)
            if node and node.wanted and node.stack.recorded_id == copy.stack and isinstance(node.wanted.policy, str):
                policies[copy.key] = node.wanted.policy
        self._amend(external_ids=external_ids, policies=MappingProxyType(policies))

    async def _health(self) -> dict[str, Health]:
        """What the walk has seen, and the doomed copies that it did not look at. A destroy looks at none."""
        tree = self._tree
        judged = (it.recorded for it in tree.nodes.values() if it.recorded and not isinstance(it.kind, HolderType))
        health = {it.copy.key: it.seen.health for it in judged}
        unseen = [it for it in self._doomed if tree.stacks and kind_of(it).service and it.key not in health]
        # An update that observes stores no finding, so it looks again at the copy whose successor it has begun.
        doubted = tree.nodes.keys() if tree.options.observing else ()
        look = partial(observe_if_in_doubt, tree.world, self._ledger)
        seen = await asyncio.gather(*(look(copy, in_use=copy.path not in doubted) for copy in unseen))
        return health | {copy.key: it.health for copy, it in zip(unseen, seen, strict=True)}

    def _obey_delete_first(self) -> list[Problem]:
        options = self._tree.options
        if not options.delete_first:
            return []
        going = [it for it in self._doomed if options.deletes_first(it.path) and it.key not in self.old.planned.left]
        for copy in going:
            self._delete_first(copy, "--delete-first says so", copy.path)
        if options.rolling_back or options.is_agreed:  # A path may be gone by now.
            return []
        paths = self._tree.nodes.keys() | {path for copy in self._doomed for path in lineage(copy.path)}
        idle = (options.delete_first & paths) - {path for copy in going for path in lineage(copy.path)}
        self.warnings += [Problem(f"--delete-first {path}: nothing there is replaced") for path in sorted(idle)]
        strays, root = sorted(options.delete_first - paths), self._tree.ledger.root
        unknown = [
            Problem(f"--delete-first: no resource has the path '{it}'", hint=suggest(it, paths)) for it in strays
        ]
        if root.epoch and not root.is_settled:  # The run that this one goes on with may have deleted it.
            self.warnings += unknown
            return []
        return unknown

    def _make_way_for(self, node: DecidedNode) -> None:
        for claimant, claim in self.old.claim_holders(node, worst_case(node)):
            what = claim.partition(":")[0]
            taker = "the new copy" if node.path == claimant.path else node.path
            hands_over = self.old.can_hand_over(claimant, claim)
            if stuck := self._broken_end(claimant):
                self._delete_first(stuck, f"it is broken, and cannot let go of its {what}", node.path)
            elif claimant.key in self.old.doomed and not hands_over:
                self._delete_first(claimant, f"it cannot hand over its {what} to {taker}", node.path)
            elif claimant.key in self.old.doomed or gives_up(self._tree.nodes.get(claimant.path), claimant, claim):
                if hands_over:
                    self._yielded.add((claimant.key, claim))
                    self._handing[claimant.key, f"it hands over its {what} to {taker}"] = claimant
                else:
                    self._taking.append((node.path, claimant.path))

    def impossible_waits(self) -> Iterator[Problem]:
        """Call it once the waits are in the tree's hints, which leave out any that would close a cycle."""
        tree = self._tree
        for taker, giver in dict.fromkeys(self._taking):
            if giver not in (*tree.nodes[taker].needs, *tree.hints.inferred.get(taker, ())):
                message = f"{taker} needs what {giver} gives up, such as a unique name or number, but must come first"
                yield Problem(message, hint=f"Make this two updates. In the first, give {giver} a third value.")

    async def _clear_obstacles(self) -> None:
        tree, obstacles = self._tree, Obstacles(self._tree, self.old)
        of_writes, of_deletes = await obstacles.of_writes(), await obstacles.of_deletes(self._doomed)
        self._amend(before_write=by_holder(of_writes), before_delete=by_holder(of_deletes))
        clearing = Clearing(tree, self.old, self._first, self._delete_first)
        taken_over = {key for key, _ in self._yielded if kind_of(self._ledger.copies[key]).attachment}
        clearing.clear(of_writes, of_deletes, taken_over)
        self.displaced = clearing.displaced
        self.waits += clearing.waits
        self._handing |= {(copy.key, f"it lets go first: {why}"): copy for copy, why in clearing.letting_go}
        does_what_it_can = not tree.stacks or tree.options.rolling_back  # A destroy has no stacks.
        (self.warnings if does_what_it_can else self.shortfalls).extend([*obstacles.unanswered, *clearing.stuck])
        self.warnings += [*obstacles.forbidden, *clearing.warnings]

    def _broken_end(self, claimant: Copy) -> Copy | None:
        """The broken object that an attachment joins, if any. The cloud detaches it only by deleting that object."""
        doomed = self.old.doomed
        ends = self._ledger.used_by(claimant) if claimant.key in doomed and kind_of(claimant).attachment else []
        return next((end for end in ends if end.key in doomed and self.old.health(end) is Health.BROKEN), None)

    def _delete_first(self, copy: Copy, why: str, step: str) -> None:
        first = self._first
        if copy.key in first:
            return
        if kept := [it for it in self.old.with_dependants(copy) if it.is_aside and it.key in self.old.planned.left]:
            self.problems += (in_the_way(it, why) for it in kept)
        elif copy.key in self.old.planned.left:
            hint = "Run `stoker plan` to see what an apply would do to it."
            message = f"a rollback spares {copy.path}, which must be deleted first: {why}"
            self.problems.append(Problem(message, hint=hint))
        elif kind_of(copy).service and self.old.is_retained(copy) and not self.old.is_unusable(copy):
            hint = "Give the new one things of its own. Or set deletion_policy: Delete, which loses the old one."
            self.problems.append(Problem(f"{copy.path} is retained, but must be deleted first: {why}", hint=hint))
        for going in self.old.with_dependants(copy):
            if going.key not in first and not self.old.is_unusable(going):
                self.notes[going.path].append(f"delete first: {why if going is copy else f'it goes with {copy.path}'}")
            first.setdefault(going.key, step)

    async def _check_delete(self, copy: Copy) -> None:
        kind, first = kind_of(copy), self._first
        if not kind.service or not self.old.is_lost(copy):
            return
        if self.old.policy(copy) == "Snapshot" and self.old.health(copy) is Health.BROKEN:
            self.notes[copy.path].append("it is broken, so its deletion_policy cannot save it first")
        context = self._context(copy)
        try:
            await kind.vet_delete(context)
            if copy.key in first:
                await kind.vet_delete_first(context)
        except (StepFailed, CloudError) as error:
            self.problems.append(Problem(f"{copy.path}: {scrub(str(error), secrets_of(copy))}"))
