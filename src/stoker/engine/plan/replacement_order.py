"""Plans how old copies make way for new ones: who hands over, and who is deleted first."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from stoker.cloud import CloudError
from stoker.engine.converge.decide import assume_unchanged
from stoker.engine.converge.plan_data import Course
from stoker.engine.converge.rollback_rules import is_own, may_not_go, with_all_they_need
from stoker.engine.converge.tree import Node, Tree
from stoker.engine.plan.deleted_parts import foreign_parts
from stoker.engine.plan.old_copies import OldCopies
from stoker.engine.plan.protections import Protections
from stoker.engine.state.ledger import is_holder, kind_of
from stoker.engine.state.masking import scrub, secrets_of
from stoker.engine.state.observe import observe_if_in_doubt
from stoker.engine.state.type_context import CopyContext
from stoker.model.changes import Action
from stoker.model.errors import Problem, listed, suggest
from stoker.model.paths import lineage
from stoker.model.records import Copy, Health
from stoker.model.waiting import all_of
from stoker.resources.base import StepFailed
from stoker.resources.roles import Part


class ReplacementOrder:
    """Runs after the plan's walk, as only then is the fate of every copy known."""

    def __init__(self, tree: Tree, course: Course) -> None:
        self._tree = tree
        self._course = course
        self._ledger = tree.ledger
        self._fates = OldCopies(tree.ledger, course)
        self._problems: list[Problem] = []
        self._handing: dict[tuple[str, str], Copy] = {}
        self._doomed = [copy for key, copy in tree.ledger.copies.items() if key in course.doomed]
        self.notes: defaultdict[str, list[str]] = defaultdict(list)
        """By path: what the plan says about the order."""
        self.waits: list[tuple[str, str]] = []
        """A path that needs a claim, and the path whose update lets go of it."""

    async def arrange(self) -> list[Problem]:
        self._note_last_words()
        if self._tree.stacks:
            await asyncio.gather(*(self._observe(copy) for copy in self._doomed if kind_of(copy).service))
        self._spare()
        self._problems += self._obey_delete_first()
        for node in self._tree.nodes.values():
            if node.decision and node.decision.action is not Action.KEEP:
                self._make_way_for(node)
        for (key, note), copy in self._handing.items():
            self.notes[copy.path] += [] if key in self._course.first else [note]
        for copy in self._doomed:
            await self._vet(copy)
        await self._note_side_losses()
        self._warn_of_spared()
        return self._problems

    def _spare(self, more: Iterable[Copy] = ()) -> None:
        """Notes the doomed copies that a rollback leaves, or has left, for a later plan."""
        ledger, options, course = self._ledger, self._tree.options, self._course
        there = (copy for copy in self._doomed if self._fates.health(copy) is not Health.MISSING)
        old = [copy for copy in there if may_not_go(ledger, options, copy) and not course.abandons(copy.path)]
        kept = [it.copy for it in self._tree.nodes.values() if it.copy and it.decision and it.decision.spares]
        if staying := [*more, *old, *kept]:
            course.left |= with_all_they_need(ledger, staying, course.doomed)
        for copy in self._doomed if options.rolling_back else ():
            given = (part.id for part in kind_of(copy).takes_along(copy) if not ledger.with_id(part.id))
            course.external_ids |= {(physical_id, False) for physical_id in given}
            # It goes with its parent anyway. Once released, it would pass for a stranger's after a crash.
            if copy.policy == "Retain" and is_own(options, copy) and self._fates.lost_parent(copy):
                course.policies[copy.key] = "Delete"

    async def _note_side_losses(self) -> None:
        """Notes what each delete takes along, or leaves behind."""
        nodes = self._tree.nodes.values()
        updated = (it for it in nodes if it.decision and it.decision.action is Action.UPDATE)
        self._course.updated = {it.key: it.wanted.uses for it in updated if it.key and it.wanted}
        there = (copy for copy in self._doomed if copy.id and self._fates.health(copy) is not Health.MISSING)
        deleted = [copy for copy in there if kind_of(copy).service and not self._fates.is_retained(copy)]
        found = list(zip(deleted, await all_of([self._ask_about(copy) for copy in deleted]), strict=True))
        protections = Protections(self._tree.world, self._ledger)
        if self._tree.options.rolling_back:
            self._spare(copy for copy, (parts, _) in found if parts or protections.refusals(copy, parts))
        for copy, (parts, left_behind) in found:
            if copy.key in self._course.left:
                continue
            self._problems += protections.refusals(copy, parts)
            if parts or left_behind:
                self._course.with_side_loss.add(copy.key)
            if parts:
                self._course.taken_along |= {part.id: copy.path for part in parts}
                self.notes[copy.path].append(f"the cloud deletes {listed(list(map(str, parts)))} along with it")
            if left_behind:
                self.notes[copy.path].append(left_behind)
                self._course.warnings.append(Problem(f"{copy.path}: {left_behind}"))

    def _warn_of_spared(self) -> None:
        if paths := sorted({it.path for it in self._doomed if it.key in self._course.left and not is_holder(it)}):
            hint = "An apply would delete that, unless the template has it again."
            self._course.warnings.append(Problem(f"a rollback has spared {listed(paths)}, which stays", hint=hint))

    async def _ask_about(self, copy: Copy) -> tuple[list[Part], str]:
        context = self._context(copy)
        try:
            parts = await foreign_parts(context, self._ledger, self._course, self._tree.options)
            return parts, scrub(await kind_of(copy).left_behind(context), secrets_of(copy))
        except (StepFailed, CloudError):  # The gate asks again, and stops the delete if it gets no answer.
            return [], ""

    def _context(self, copy: Copy) -> CopyContext:
        first = self._course.first
        kept = partial(self._fates.outlives, first) if copy.key in first else self._fates.outlives_cleanup
        return CopyContext(self._tree.world, self._ledger, copy, kept)

    def _note_last_words(self) -> None:
        nodes = self._tree.nodes
        # An attachment may borrow the id of an external object, and is not that object.
        self._course.external_ids = {
            (it.wanted.external_id, it.kind.attachment)
            for it in nodes.values()
            if it.kind and it.wanted and isinstance(it.wanted.external_id, str)
        }
        for copy in self._doomed:
            node = nodes.get(copy.path)
            if node and node.wanted and node.stack.recorded_id == copy.stack and isinstance(node.wanted.policy, str):
                self._course.policies[copy.key] = node.wanted.policy

    async def _observe(self, copy: Copy) -> None:
        if copy.key not in self._course.health:
            self._course.health[copy.key] = (await observe_if_in_doubt(self._tree.world, self._ledger, copy)).health

    def _obey_delete_first(self) -> list[Problem]:
        options = self._tree.options
        if not options.delete_first:
            return []
        going = [it for it in self._doomed if options.deletes_first(it.path) and it.key not in self._course.left]
        for copy in going:
            self._delete_first(copy, "--delete-first says so")
        if options.rolling_back:
            return []
        paths = self._tree.nodes.keys() | {copy.path for copy in self._doomed}
        idle = (options.delete_first & paths) - {path for copy in going for path in lineage(copy.path)}
        self._course.warnings += [Problem(f"--delete-first {path}: nothing there is replaced") for path in sorted(idle)]
        unknown = sorted(options.delete_first - paths)
        return [Problem(f"--delete-first: no resource has the path '{it}'", hint=suggest(it, paths)) for it in unknown]

    def _make_way_for(self, node: Node) -> None:
        assert node.wanted
        properties = node.wanted.properties
        if (
            node.recorded and not node.wanted.opaque
        ):  # The worst case, for a claim that is not known yet, is that it stays the same.
            properties = assume_unchanged(properties, node.recorded.copy.properties)
        for rival, claim in self._fates.claim_holders(node, properties):
            what = claim.partition(":")[0]
            hands_over = self._fates.can_hand_over(rival, claim)
            if stuck := self._broken_end(rival):
                self._delete_first(stuck, f"it is broken, and cannot let go of its {what}")
            elif rival.key in self._course.doomed and not hands_over:
                self._delete_first(rival, f"it cannot hand over its {what} to {self._name(node.path, rival)}")
            elif rival.key in self._course.doomed or self._yields(rival, claim):
                if hands_over:
                    self._course.yields.add((rival.key, claim))
                    self._handing[rival.key, f"it hands over its {what} to {self._name(node.path, rival)}"] = rival
                else:
                    self.waits.append((node.path, rival.path))

    def _yields(self, copy: Copy, claim: str) -> bool:
        node = self._tree.nodes[copy.path]
        assert node.kind and node.wanted and node.decision
        was, will_be = (node.kind.claims(it.properties) for it in (copy, node.wanted))
        return node.decision.action is Action.UPDATE and claim in (*was, *copy.seeking) and claim not in will_be

    def _broken_end(self, rival: Copy) -> Copy | None:
        """The cloud parts an attachment from a broken object only by deleting that object."""
        doomed = self._course.doomed
        ends = self._ledger.used_by(rival) if rival.key in doomed and kind_of(rival).attachment else []
        return next((end for end in ends if end.key in doomed and self._fates.health(end) is Health.BROKEN), None)

    def _name(self, path: str, rival: Copy) -> str:
        return "the new copy" if path == rival.path else path

    def _delete_first(self, copy: Copy, why: str) -> None:
        first = self._course.first
        if copy.key in first:
            return
        if copy.key in self._course.left:
            hint = "Run `stoker plan` to see what an apply would do to it."
            self._problems.append(
                Problem(f"a rollback spares {copy.path}, which must be deleted first: {why}", hint=hint)
            )
        elif kind_of(copy).service and self._fates.is_retained(copy) and not self._fates.is_unusable(copy):
            hint = "Give the new one things of its own. Or set deletion_policy: Delete, which loses the old one."
            self._problems.append(Problem(f"{copy.path} is retained, but must be deleted first: {why}", hint=hint))
        for going in self._fates.with_dependants(copy):
            if going.key not in first and not self._fates.is_unusable(going):
                self.notes[going.path].append(f"delete first: {why if going is copy else f'it goes with {copy.path}'}")
            first.add(going.key)

    async def _vet(self, copy: Copy) -> None:
        kind, first = kind_of(copy), self._course.first
        if not kind.service or not self._fates.is_lost(copy):
            return
        if self._course.policies.get(copy.key, copy.policy) == "Snapshot" and self._fates.health(copy) is Health.BROKEN:
            self.notes[copy.path].append("it is broken, so its deletion_policy cannot save it first")
        context = self._context(copy)
        try:
            await kind.vet_delete(context)
            if copy.key in first:
                await kind.vet_delete_first(context)
        except (StepFailed, CloudError) as error:
            self._problems.append(Problem(f"{copy.path}: {scrub(str(error), secrets_of(copy))}"))
