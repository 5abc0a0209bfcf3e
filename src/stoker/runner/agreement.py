"""What the first commit of a plan's apply stores. A server hands it to its caller, sealed, along with the plan."""

from stoker.engine.plan.selection import Selection
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.moves import move_in_apply
from stoker.model.history import Move
from stoker.model.records import Copy, Finding, Input, Mark, Outline, Record, Verb
from stoker.model.redacted import Redacted
from stoker.model.requests import Request
from stoker.runner.admission import Work
from stoker.runner.operation import PlannedOperation


class Agreement(Redacted, frozen=True, kw_only=True):
    work: Work
    verb: Verb
    wanted: Input | None = None
    """Only an apply brings an input."""
    command: str
    """What to run if it is interrupted."""
    first_epoch: int | None = None
    heals: bool = False
    findings: tuple[Finding, ...] = ()
    marks: tuple[Mark, ...] = ()
    groups: tuple[Copy, ...] = ()
    outlines: tuple[Outline, ...] = ()
    """These four are the records that the plan took as given."""
    moves: tuple[Move, ...] = ()
    moves_done: tuple[Move, ...] | None = None
    selection: Selection = Selection()
    owed: tuple[str, ...] = ()
    keep_old: float | None = None
    revision: int | None = None
    checked: float | None = None

    @classmethod
    def to(cls, planned: PlannedOperation) -> "Agreement":
        options, assumed = planned.options, planned.assumed
        return cls(
            work=planned.work,
            verb=planned.verb,
            wanted=planned.bundle.input if planned.bundle and planned.work is Work.APPLY else None,
            command=planned.command,
            first_epoch=options.first_epoch,
            heals=options.healing,
            findings=tuple(it for it in assumed if isinstance(it, Finding)),
            marks=tuple(it for it in assumed if isinstance(it, Mark)),
            groups=tuple(it for it in assumed if isinstance(it, Copy)),
            outlines=tuple(it for it in assumed if isinstance(it, Outline)),
            moves=planned.moves,
            moves_done=planned.moves_done,
            selection=planned.selection,
            owed=planned.owed if planned.work is Work.APPLY else (),
            keep_old=options.keep_old,
            revision=options.revision,
            checked=planned.checked,
        )

    def store_what_was_assumed(self, ledger: Ledger, events: Events, request: Request) -> None:
        events.operations = {"": request.key}
        assumed: tuple[Record, ...] = *self.findings, *self.marks, *self.groups, *self.outlines
        for record in assumed:
            ledger.put(record)
        for it in self.moves:
            move_in_apply(ledger, events, it)
        if self.moves_done is not None:
            ledger.amend_root(moves_done=self.moves_done)
        if self.work is Work.APPLY:
            ledger.amend_root(keep_old=self.keep_old, selected_by=tuple(self.selection.flags()), back_to=self.revision)
        if self.checked:
            ledger.journal.note_check(self.checked)
        ledger.amend_root(updated=request.time)
