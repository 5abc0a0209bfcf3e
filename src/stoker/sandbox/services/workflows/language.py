"""The part of Mistral's language that is checked: keys, shapes and the links between tasks. Expressions are not."""

import re
from typing import Any

import yaml

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import OBJECT, Check, Field, anything, integer, list_of, map_of, one_of, parse, text
from stoker.sandbox.store import Doc

_COMMANDS = {"noop", "fail", "succeed", "pause"}
_TRANSITIONS = ("on-success", "on-error", "on-complete")


def _filled(check: Check) -> Field:
    def checked(value: Any) -> Any:
        if not value:
            raise ValueError("it must not be empty")
        return check(value)

    return Field(checked)


def _join(value: Any) -> Any:
    return integer()(value) if isinstance(value, int) else one_of("all", "one")(value)


_WORDS, _SOME = _filled(text(2**24)), _filled(anything)
_POLICIES = {
    **dict.fromkeys(("wait-before", "wait-after", "timeout", "concurrency", "pause-before"), Field(anything)),
    "retry": _SOME,
}
_LINKS = {"direct": dict.fromkeys(_TRANSITIONS, _SOME), "reverse": {"requires": _SOME}}
_TASK = {
    **dict.fromkeys(("description", "action", "workflow", "target"), _WORDS),
    **dict.fromkeys(("input", "with-items"), _SOME),
    "publish": _filled(OBJECT),
    "keep-result": Field(anything),
    **_POLICIES,
}
_WORKFLOW = {
    "type": Field(one_of(*_LINKS), "direct"),
    "description": _WORDS,
    "tags": _filled(list_of(text(least=1), unique=True)),
    "input": _filled(list_of(anything, unique=True)),
    **dict.fromkeys(("output", "vars", "task-defaults"), _filled(OBJECT)),
    "tasks": Field(_filled(map_of(text(), OBJECT)).check, required=True),
}


def read(call: Call) -> tuple[str, Doc]:
    """The name and the specification of the one workflow in the request."""
    if not isinstance(call.body, str) or call.headers.get("content-type") != "text/plain":
        raise Refusal(400, "A definition must be sent as text/plain.")
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(call.body, yaml.SafeLoader)):
            raise Refusal(400, "A definition cannot have aliases.")
        document = yaml.load(call.body, yaml.SafeLoader)
    except (yaml.YAMLError, ValueError, RecursionError):
        raise Refusal(400, "The definition is not valid YAML.") from None
    if not isinstance(document, dict) or str(document.pop("version", "")) != "2.0" or len(document) != 1:
        raise Refusal(400, "The sandbox takes a definition with version 2.0 and one workflow.")
    [(name, given)] = document.items()
    spec = parse(call, given, _WORKFLOW)
    own = _LINKS[spec["type"]] | ({"join": Field(_join)} if spec["type"] == "direct" else {})
    defaults = parse(call, spec.get("task-defaults", {}), _POLICIES | _LINKS["direct"] | _LINKS["reverse"])
    _check_links({key: parse(call, task, _TASK | own) for key, task in spec["tasks"].items()}, defaults)
    return str(name), spec


def require_input(spec: Doc, given: Doc) -> None:
    entries = spec.get("input", ())
    needed = {entry for entry in entries if isinstance(entry, str)}
    optional = {name for entry in entries if isinstance(entry, dict) for name in entry}
    if faulty := sorted((given.keys() - optional) ^ needed):
        raise Refusal(400, f"These inputs are missing or unexpected: {', '.join(faulty)}.")


def _check_links(tasks: dict[str, Doc], defaults: Doc) -> None:
    for name, task in tasks.items():
        if "action" in task and "workflow" in task:
            raise Refusal(400, f"The task {name} has both an action and a workflow.")
        for key in (*_TRANSITIONS, "requires"):
            if absent := _named(task.get(key) or defaults.get(key)) - tasks.keys() - _COMMANDS:
                raise Refusal(400, f"The task {name} leads to {min(absent)}, which is no task.")
    if tasks.keys() <= {name for task in tasks.values() for key in _TRANSITIONS for name in _named(task.get(key))}:
        raise Refusal(400, "No task is a start, as each follows another.")


def _named(clause: Any) -> set[str]:
    """An entry is a name, or maps one to a condition. A command may have arguments."""
    entries = clause if isinstance(clause, list) else [clause] if clause else []
    names = (name for entry in entries for name in (entry if isinstance(entry, dict) else [entry]))
    return {re.split(r"[ (]", str(name))[0] for name in names}
