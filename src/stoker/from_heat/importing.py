"""Takes over a stack that Heat made: an adoption of the whole tree, which is stored only if all of it fits."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Adopt
from stoker.engine.state.status import shown_copies
from stoker.engine.state.world import World
from stoker.from_heat.reader import UPDATE_MAY_REPLACE, HeatStack
from stoker.model.errors import InputError, Problem, listed
from stoker.model.records import Input
from stoker.model.values import MASK
from stoker.resources.registry import kind_of
from stoker.resources.roles import Callback
from stoker.runner.adoption import adopt_tree
from stoker.store import Store
from stoker.template import Bundle

_TEMPLATE, _ENVIRONMENT = "<Heat's template>", "<Heat's environment>"
_VALUES = ("parameters", "parameter_defaults")


def input_of(found: HeatStack, given: Mapping[str, Any]) -> Input:
    """`given` has the values that Heat hides."""
    given = {name: value for name, value in given.items() if value != MASK}
    values = {section: dict(found.environment.get(section) or {}) for section in _VALUES}
    hidden = {name for section in values.values() for name, value in section.items() if value == MASK}
    problems = [
        Problem(f"Heat does not reveal the parameter '{name}'", hint=f"Give it with --parameter {name}=VALUE.")
        for name in sorted(hidden - given.keys())
    ]
    declared = found.template.get("parameters") or found.template.get("Parameters") or {}
    problems += [
        Problem(
            f"the parameter '{name}' is not one that Heat hides", hint="Import the stack as it is, then apply that."
        )
        for name in sorted(given.keys() - hidden)
        if not _is_hidden_default(declared.get(name), given[name])
    ]
    if problems:
        raise InputError(*problems)
    for section in values.values():
        section |= {name: given[name] for name, value in section.items() if value == MASK}
    environment = {
        "parameter_defaults": values["parameter_defaults"],
        **{
            name: found.environment[name]
            for name in ("resource_registry", "event_sinks")
            if found.environment.get(name)
        },
    }
    texts = {_TEMPLATE: found.template, _ENVIRONMENT: environment}
    files = {**found.files, **{key: json.dumps(it, ensure_ascii=False, indent=1) for key, it in texts.items()}}
    return Input(_TEMPLATE, files, (_ENVIRONMENT,), values["parameters"])


async def take_over(store: Store, world: World, ledger: Ledger, bundle: Bundle, found: HeatStack) -> list[Problem]:
    """Returns the warnings."""
    ledger.amend_root(terms=replace(ledger.root.terms, tags=found.tags))
    mode, hint = (
        Adopt(found.objects, from_heat=True),
        f"Nothing was imported. Mend that, and import again. {UPDATE_MAY_REPLACE}",
    )
    warnings = await adopt_tree(store, world, ledger, bundle, mode, hint=hint, reason=imported_from(found.name))
    if strays := sorted(found.objects.keys() - shown_copies(ledger).keys()):
        message = f"Heat's stack has {listed(strays)}, which its template does not"
        hint = "Add them to the template and update the root in Heat. An update without them deletes them."
        raise InputError(Problem(message, hint=hint))
    return [*warnings, *_warnings_after_import(ledger, bundle, found)]


def imported_from(heat_name: str) -> str:
    """The reason of the import's event."""
    return f"imported from Heat's {heat_name}"


def _is_hidden_default(declared: Any, value: Any) -> bool:
    """Whether the value is a hidden parameter's default. Heat masks that too, so a user may well give it."""
    return isinstance(declared, dict) and bool(declared.get("hidden")) and str(declared.get("default")) == str(value)


def _warnings_after_import(ledger: Ledger, bundle: Bundle, found: HeatStack) -> Iterator[Problem]:
    for path, copy in shown_copies(ledger).items():
        if kind_of(copy).callback(copy.properties, "CREATE") is not Callback.NONE:
            hint = (
                f"`stoker heal {ledger.root.name} {path} --public-url URL` gives it Stoker's by replacing it. "
                "Read that plan first: a server that is replaced with it loses its disk."
            )
            yield Problem(
                f"{path} still points at Heat: the address that its guests or callers use is Heat's", hint=hint
            )
    texts = bundle.input.files.values()
    if ledger.root.name != found.name and any("OS::stack_name" in it or "AWS::StackName" in it for it in texts):
        message = f"the template reads the stack's name, which was {found.name}"
        yield Problem(message, hint="A check shows what is named after it as drifted.")
