"""Stacks and resource types as text for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from stoker.cli.documents import masked_outputs
from stoker.cli.terminal import table, timestamp
from stoker.model.errors import listed
from stoker.model.paths import parent
from stoker.report.text import Line, as_json, one_line

if TYPE_CHECKING:
    from stoker.reference.types import PropertyView, TypeView
    from stoker.service.common.views import StackView


def stack_lines(stack: StackView) -> Iterator[Line]:
    facts = {
        "Stack": stack.name,
        "Id": stack.id,
        "Cloud": stack.cloud,
        "Status": stack.status,
        "Reason": one_line(stack.reason),
        "Created": timestamp(stack.created),
        "Updated": timestamp(stack.updated),
    }
    if watch := stack.watch:
        facts["Watched"] = f"{watch.settings.describe()}; set by {one_line(watch.user)}"
        facts["Checked"] = timestamp(watch.checked) if watch.checked else "not yet"
    yield from (Line(f"{label + ':':<9}{fact}") for label, fact in facts.items() if fact)
    if stack.resources:
        yield Line("")
        rows = ((each.path, each.type, each.status, each.id, each.reason) for each in stack.resources)
        yield from table(("PATH", "TYPE", "STATUS", "ID", "REASON"), rows)
    if protected := dict.fromkeys(each.path for each in stack.resources if each.protected):
        yield Line("")
        yield Line(f"Protected: {', '.join(path for path in protected if parent(path) not in protected)}")
    yield from unfinished_section(stack)
    yield from output_section(stack)


def unfinished_section(stack: StackView) -> Iterator[Line]:
    if stack.owed:
        yield Line("")
        yield Line(
            f"Owed: {listed(stack.owed, 20)}. The last apply left these out, and the next plan has them.", "yellow"
        )
    if stack.kept:
        yield Line("")
        rows = ((each.path, each.type, each.id, timestamp(each.until)) for each in stack.kept)
        yield from table(("KEPT", "TYPE", "ID", "UNTIL"), rows)


def output_section(stack: StackView) -> Iterator[Line]:
    if stack.outputs:
        yield Line("")
        yield Line("Outputs:")
        yield from output_lines(masked_outputs(stack), "  ")
        yield from output_error_lines(stack.output_errors)


def output_error_lines(errors: Mapping[str, str]) -> Iterator[Line]:
    return (Line(f"warning: output {key} is null: {one_line(error)}") for key, error in errors.items())


def output_lines(outputs: Mapping[str, Any], indent: str = "") -> Iterator[Line]:
    for key, value in outputs.items():
        yield Line(f"{indent}{key}: {value if isinstance(value, str) and value else as_json(value)}")


def type_summary(type_: TypeView) -> str:
    notes = ["for administrators"] * type_.admin + ["not tried on a real service"] * (not type_.tried)
    return one_line(type_.description) + (f" ({'; '.join(notes)})" if notes else "")


def type_lines(type_: TypeView) -> Iterator[Line]:
    yield Line(type_.name)
    yield Line(f"  {type_summary(type_)}")
    if type_.properties:
        yield Line("")
        yield from table(("PROPERTY", "TYPE", "UPDATE", "DESCRIPTION"), map(_property_row, type_.properties))
    if type_.attributes:
        yield Line("")
        yield from table(("ATTRIBUTE", "DESCRIPTION"), type_.attributes.items())


def _property_row(view: PropertyView) -> tuple[str, ...]:
    update = view.update if view.disruption == "none" else f"{view.update} ({view.disruption})"
    notes = [
        view.description,
        "Required." if view.required else "",
        f"Default: {as_json(view.default)}." if view.default is not None else "",
        f"One of: {', '.join(map(str, view.allowed))}." if view.allowed else "",
        f"Formerly: {', '.join(view.formerly)}." if view.formerly else "",
    ]
    return view.name, view.type, update, " ".join(filter(None, notes))
