"""The one gate for every step that destroys data, drops a secret or forgets an object."""

from collections.abc import Set

from stoker.engine.converge.rollback_rules import former_values, is_own, may_not_go, must_stay
from stoker.engine.plan.execution_plan import Removals
from stoker.engine.plan.old_copies import OldCopies
from stoker.engine.plan.protections import Protections
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.observe import observe
from stoker.engine.state.options import Options
from stoker.engine.state.type_context import CopyContext
from stoker.engine.state.world import World
from stoker.model.changes import Disruption
from stoker.model.errors import listed
from stoker.model.records import Copy, Health
from stoker.resources.base import StepFailed
from stoker.resources.copies import can_turn_up, has_own_id
from stoker.resources.registry import holds_data, kind_of

_UPDATE = Options()


class LossRefused(StepFailed):
    """The step would lose something that the plan did not announce, or that a guard keeps."""

    def __init__(self, message: str) -> None:
        super().__init__(f"stopped: {message}. Apply again to see the new plan")


class LossGate:
    """A loss passes only if the plan called it `data-loss`, and the guards allow it.

    Three things are no loss: what the running operation has made, an object that is confirmed to be gone, and one
    that the user lets go of by name. The last is released, and never comes here.
    """

    def __init__(
        self,
        world: World,
        ledger: Ledger,
        losses: Set[str] = frozenset(),
        options: Options = _UPDATE,
        old: OldCopies | None = None,
    ) -> None:
        """`losses` has the keys of the copies and snapshots that the user has agreed to lose."""
        self._world = world
        self._ledger = ledger
        self._losses = losses
        self._old = old or OldCopies(ledger, Removals())
        self._options = options
        self._protections = Protections(world, ledger)
        self._let_go: set[str] = set()
        """The ids of the objects whose records this apply has dropped, and whose parents may take them along."""
        self._unfinished = {key for key, copy in ledger.copies.items() if not copy.ready}
        """The half-made copies. This apply may finish one as a roll's spare member, and then delete it."""

    @property
    def doomed(self) -> Set[str]:
        """The keys of the copies that the operation is to delete."""
        return self._old.doomed

    async def is_gone(self, copy: Copy) -> bool:
        """Whether the object was found missing, and still is. It stops the step if the object is there after all."""
        if self._old.health(copy) is not Health.MISSING or not can_turn_up(copy):
            return False
        seen = await observe(self._world, self._ledger, copy)
        if seen.health is Health.UNKNOWN:
            raise LossRefused(f"it was missing, but that cannot be confirmed now ({seen.detail})")
        if not seen.is_gone:
            raise LossRefused("it was missing, and has turned up again")
        return True

    async def is_still_there(self, copy: Copy) -> bool:
        """Whether forgetting the copy now could orphan its object."""
        return has_own_id(copy) and not (await observe(self._world, self._ledger, copy)).is_gone

    async def check_delete(self, context: CopyContext) -> None:
        copy, kind = context.copy, kind_of(context.copy)
        if may_not_go(self._ledger, self._options, copy) and self._old.health(copy) is not Health.MISSING:
            raise LossRefused("it is older than this operation, so it is not deleted")
        if copy.ready and holds_data(copy) and not self._is_new(copy):
            self._require_announced(copy, "delete its data")
        if not copy.id or not kind.service:
            return
        # Asked again, since another stack or user may have added to the object after the plan.
        parts = await self._old.foreign_parts(context, self._options)
        parts = [part for part in parts if part.id not in self._let_go]
        if problems := self._protections.refusals(copy, parts):
            raise StepFailed(str(problems[0]))
        if parts:
            if new := [str(part) for part in parts if part.id not in self._old.planned.taken_along]:
                raise LossRefused(f"the apply would delete {listed(new)} along with it, which the plan did not say")
            self._require_announced(copy, "delete other objects along with it")
        if copy.ready and not is_own(self._options, copy) and (left := await kind.left_behind(context)):
            self._require_announced(copy, f"forget it ({left})")
        self._let_go.add(copy.id)  # It may remain until its parent is deleted, like a broken balancer's member.

    def check_wipe(self, copy: Copy) -> None:
        """For an update or a restore that keeps the object, and overwrites its data."""
        if must_stay(self._ledger, self._options, copy) and not former_values(self._options, copy):
            raise LossRefused("its data is older than this operation, so it is not wiped")
        if not is_own(self._options, copy):
            self._require_announced(copy, "wipe it")

    def check_discard(self, snapshot: str) -> None:
        if snapshot not in self._losses:
            raise LossRefused("the apply would delete a snapshot, which the plan did not call data-loss")

    def note_release(self, copy: Copy) -> None:
        """A retained part that this operation has made does not keep its parent from being deleted."""
        if copy.id and self._is_new(copy):
            self._let_go.add(copy.id)

    def _is_new(self, copy: Copy) -> bool:
        """Whether nobody can have used the object before this operation."""
        return is_own(self._options, copy) or copy.key in self._unfinished

    def _require_announced(self, copy: Copy, effect: str) -> None:
        if copy.key not in self._losses:
            raise LossRefused(f"the apply would {effect}, which the plan did not call data-loss")
        if self._options.max_disruption is not Disruption.DATA_LOSS:
            raise LossRefused(f"the apply would {effect}, but --max-disruption is {self._options.max_disruption}")
        # A rollback has its own rule for what is protected: see `must_stay`.
        if copy.ready and not self._options.rolling_back and self._ledger.root.protection_of(copy.path):
            raise LossRefused(f"the apply would {effect}, but it is protected")
