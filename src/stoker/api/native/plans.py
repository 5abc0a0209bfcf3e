"""A plan as the API gives it: with a ticket in place of its records, and with what a page shows of it."""

from typing import Any

from msgspec.structs import asdict, replace

from stoker.model.changes import Disruption, worst
from stoker.report.page import fragment
from stoker.report.review import review
from stoker.runner.admission import Work
from stoker.service.command.rehearsal.outcome import Rehearsal
from stoker.service.command.watch import Step
from stoker.service.common.plan import Plan
from stoker.service.common.planning import LocalPlan
from stoker.service.server.team.tickets import as_sent
from stoker.service.server.team.workspace import CallerWorkspace


class PlanReply(Plan, frozen=True, kw_only=True):
    """A plan, and what it comes to. Send its ticket to /operations to carry it out."""

    has_changes: bool
    worst_disruption: Disruption
    html: str | None
    """If it was asked for: the body of `stoker plan --html`, with every text escaped. /console/plan.css styles it."""


def for_caller(workspace: CallerWorkspace, result: Any, *, html: bool) -> Any:
    """Any use case's result, without the records that a plan holds."""
    if isinstance(result, Rehearsal | Step) and isinstance(result.plan, LocalPlan):
        return replace(result, plan=as_sent(workspace.store, workspace.caller, result.plan))
    if not isinstance(result, LocalPlan):
        return result
    purpose = None if result.operation.work is Work.APPLY else result.operation.work
    return PlanReply(
        **asdict(as_sent(workspace.store, workspace.caller, result)),
        has_changes=result.changed,
        worst_disruption=worst(*(change.disruption for change in result.changes)),
        html=fragment(review(result, map(str, result.warnings), purpose)) if html else None,
    )
