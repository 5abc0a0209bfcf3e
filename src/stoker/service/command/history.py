"""The use cases that read a stack's history: its operations, the difference of two revisions, and one as files."""

import difflib
import json
import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.state.ledger import Ledger
from stoker.inputs.files import Source
from stoker.inputs.hidden_values import hidden_names
from stoker.inputs.layout import Layout, layout_of
from stoker.inputs.new_folder import write_files
from stoker.inputs.unmasking import current_values
from stoker.model.changes import Difference
from stoker.model.errors import InputError, Problem, Stop
from stoker.model.history import HistoryEntry
from stoker.model.limits import Limits
from stoker.model.records import Input, Progress, Root
from stoker.model.redacted import Redacted
from stoker.model.requests import Request
from stoker.model.values import MASK, identical
from stoker.service.command.workspace import Workspace
from stoker.store import Store
from stoker.template.document import is_json
from stoker.template.notes import is_notes

_MOST_COMPARED = 20


class RevisionDiff(Struct, frozen=True):
    old: int
    new: int
    parameters: tuple[Difference, ...]
    """The root's, with their defaults. A hidden one is masked on both sides."""
    files: Mapping[str, tuple[str, ...]]
    """By the name of each file that differs: the lines of a unified diff."""


def history(workspace: Workspace, name: str, limit: int = 100) -> list[HistoryEntry]:
    """The newest operations, running ones included, oldest first."""
    if limit < 1:
        raise InputError(Problem("the limit must be 1 or more"))
    root = workspace.stacks.find_even_if_deleted(name)
    with workspace.store.reading(root) as rows:
        entries, ledger = rows.history.latest(limit), Ledger(rows.root()[0], rows.records(Request))
        unended = [
            (it, it.entry, rows.history.number_of(it.entry.input)) for it in ledger.requests.values() if it.entry
        ]
    is_killed = workspace.locks.is_command_gone(ledger)
    for request, entry, revision in unended:
        has_failed = is_killed and request.command
        progress, reason = (Progress.FAILED, Stop.INTERRUPTED.value) if has_failed else (Progress.IN_PROGRESS, "")
        entries.append(
            replace(entry, revision=revision, input=None, status=f"{request.verb}_{progress}", reason=reason)
        )
    return sorted(entries, key=lambda entry: entry.time)[-limit:]


def read_revision(store: Store, root: Root, number: int | None) -> tuple[int, Input]:
    """With no number, that of the stored input."""
    with store.reading(root) as rows:
        number = rows.history.number_of(root.input) if number is None else number
        if number and 0 < number <= rows.history.highest() and (found := rows.history.revision(number)):
            return number, found
        message = f"{root.name} has no stored input" if number is None else f"{root.name} has no revision {number}"
        why = ": it was purged" if number and 0 < number < rows.history.highest() else ""
        raise InputError(Problem(message + why, hint=f"See `stoker history {root.name}`."))


def equivalent_revision(store: Store, root: Root, wanted: Input, limits: Limits) -> int | None:
    """A recent one with the same templates and values, though those were given in another way."""

    def essence(given: Input) -> list[Any]:
        values = current_values(given, limits)
        texts = {text for key, text in given.files.items() if key not in given.environments and not is_notes(key)}
        return [sorted(texts), values.parameters, values.parameter_defaults]

    own = essence(wanted)
    with store.reading(root) as rows:
        for number in sorted(rows.history.numbers(), reverse=True)[:_MOST_COMPARED]:
            revision = rows.history.last_reached(number) and rows.history.revision(number)
            if revision and identical(essence(revision), own):
                return number
    return None


def diff(workspace: Workspace, name: str, old: int, new: int | None = None) -> RevisionDiff:
    """Compares two revisions, with secrets masked. By default the second is the stored input."""
    root, limits = workspace.stacks.find(name), workspace.limits
    (old, before), (new, after) = (read_revision(workspace.store, root, it) for it in (old, new))
    hidden = _hidden(workspace, root)
    sides = [layout_of(it, hidden, limits) for it in (before, after)]
    was, now = (_texts(side, posixpath.basename(sides[1].template)) for side in sides)
    files = {
        file: tuple(_lines(was.get(file), now.get(file))) for file in {**was, **now} if was.get(file) != now.get(file)
    }
    return RevisionDiff(old, new, tuple(_parameters(before, after, hidden, limits)), files)


class InputFiles(Redacted, frozen=True):
    """Each name is a relative path."""

    template: str
    environments: tuple[str, ...]
    files: Mapping[str, bytes]
    offers_files: bool
    """Some file is named by no other, so the template's folder must be offered with `--files`."""

    def write(self, folder: Path) -> Source:
        """Returns the source that applies them."""
        write_files(folder, self.files)
        template, environments = folder / self.template, tuple(folder / it for it in self.environments)
        return Source(template, environments, files=template.parent if self.offers_files else None)


def input_files(workspace: Workspace, name: str, revision: int | None = None) -> InputFiles:
    """A revision as the files of one folder, with secrets masked. By default it is the stored input."""
    root = workspace.stacks.find(name)
    _, found = read_revision(workspace.store, root, revision)
    layout = layout_of(found, _hidden(workspace, root), workspace.limits)
    files = {file: it if isinstance(it, bytes) else it.encode() for file, it in layout.files.items()}
    return InputFiles(layout.template, layout.environments, files, layout.offers_files)


def _hidden(workspace: Workspace, root: Root) -> set[str]:
    """The names that any revision hides, since another may have the same value without a template that says so."""
    files: dict[tuple[str, str], None] = {}
    with workspace.store.reading(root) as rows:
        for revision in filter(None, map(rows.history.revision, rows.history.numbers())):
            files |= dict.fromkeys([*revision.files.items(), ("", json.dumps({"parameters": revision.parameters}))])
    return hidden_names(workspace.limits, *(Input("", {key: text}) for key, text in files))


def _parameters(before: Input, after: Input, hidden: set[str], limits: Limits) -> Iterator[Difference]:
    was, now = (current_values(it, limits).parameters for it in (before, after))

    def shown(name: str, value: Any) -> Any:
        return MASK if name in hidden and value is not None else value

    for name in {**was, **now}:
        if not identical(was.get(name), now.get(name)):
            yield Difference(name, shown(name, was.get(name)), shown(name, now.get(name)))


def _texts(layout: Layout, template: str) -> dict[str, str | bytes]:
    """By their names as the root template would write them."""
    home = posixpath.dirname(layout.template) or "."
    files = ((file, content) for file, content in layout.files.items() if file != layout.parameters)
    return {template if file == layout.template else posixpath.relpath(file, home): it for file, it in files}


def _lines(old: str | bytes | None, new: str | bytes | None) -> list[str]:
    if isinstance(old, bytes) or isinstance(new, bytes):
        return ["@@ a binary file @@"]
    hunks = list(difflib.unified_diff(_rows(old), _rows(new), lineterm=""))[2:]
    return hunks or ["@@ only in its white space @@"]


def _rows(text: str | None) -> list[str]:
    """Clients send a template as one line of JSON."""
    if text and "\n" not in text and is_json(text):
        text = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    return (text or "").splitlines()
