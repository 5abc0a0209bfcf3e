"""Takes over a stack that Heat made: an adoption of the whole tree, which is stored only if all of it fits."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from stoker.cloud import Document
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Adopt
from stoker.engine.state.status import shown_copies
from stoker.engine.state.world import World
from stoker.from_heat import hidden
from stoker.from_heat.addresses import is_called, take_over_addresses
from stoker.from_heat.reader import UPDATE_MAY_REPLACE, HeatStack, read_export
from stoker.from_heat.tenants import is_owner
from stoker.inputs.hidden_values import hidden_parameters
from stoker.model.errors import InputError, Problem, listed
from stoker.model.placeholders import placeholder
from stoker.model.records import Input, Progress, Root, Verb
from stoker.model.values import MASK
from stoker.runner.adoption import adopt_tree, scratch_ledger
from stoker.store import Store
from stoker.template import Bundle

_TEMPLATE, _ENVIRONMENT = "<Heat's template>", "<Heat's environment>"
_MEND = f"Nothing was imported. Mend that, and import again. {UPDATE_MAY_REPLACE}"


class Import:
    """Call `prepare`, and then `take_over`. Neither writes to Heat or to the cloud."""

    def __init__(self, store: Store, world: World, root: Root, found: HeatStack, given: Mapping[str, Any]) -> None:
        self._store, self._world, self._found = store, world, found
        self._given = {name: value for name, value in given.items() if value != MASK}
        self.root = replace(root, terms=replace(root.terms, tags=found.tags), is_imported=True, is_in_heat=True)
        self._mode = Adopt(found.objects, from_heat=True, is_unfinished=bool(found.failure))
        self._export: Document | None = None
        self._recovered: dict[str, Any] | None = None
        """The hidden values that were read off the live stack, if there is no export."""

    async def prepare(self) -> Bundle:
        """The stack's input, with its hidden parameters."""
        found, cloud, masked = self._found, self._world.cloud, hidden.masked_names(self._found)
        hidden.refuse_unhidden(found, self._given)
        if any("public_key" in it.get("notes", ()) for it in found.objects.values()):
            self._mode = replace(self._mode, as_owner=await is_owner(cloud, self.root.owner))
        self._export = await read_export(cloud, found.address) if masked else None
        if self._export:
            hidden.refuse_other_than_exported(self._export["environment"], self._given)
            return self._bundle({}, self._export["environment"])
        self._recovered = await hidden.recover(self._world, found, self._given, self._trial)
        values = {**self._recovered, **self._given}
        self.root = replace(self.root, unknown_parameters=tuple(sorted(masked - values.keys())))
        bundle = self._bundle({**values, **{name: placeholder(name) for name in self.root.unknown_parameters}})
        declared = hidden_parameters(bundle.limits, bundle.input) if self.root.unknown_parameters else ()
        if needed := {it.name for it in declared if it.type != "string"}.intersection(self.root.unknown_parameters):
            raise InputError(*(_not_revealed(name, "and only text can stay unknown") for name in sorted(needed)))
        return bundle

    async def take_over(self, ledger: Ledger, bundle: Bundle, input_id: str) -> list[Problem]:
        """Returns the warnings."""
        found, unknown = self._found, self.root.unknown_parameters
        try:
            warnings = await self._adopt(ledger, bundle, input_id)
        except InputError as error:
            raise InputError(*error.problems, *(_not_revealed(it, "which may be why") for it in unknown)) from None
        if self._recovered is not None:
            await hidden.refuse_contradictions(self._world, found, ledger, self._given, self._recovered)
        if strays := sorted(found.objects.keys() - shown_copies(ledger).keys()):
            message = f"Heat's stack has {listed(strays)}, which its template does not"
            hint = "Add them to the template and update the root in Heat. An update without them deletes them."
            raise InputError(Problem(message, hint=hint))
        if found.failure:
            self._record_failure(ledger)
        if not hidden.masked_names(found) and any(map(is_called, ledger.copies.values())):
            self._export = await read_export(self._world.cloud, found.address)
        return [*warnings, *take_over_addresses(ledger, found, self._export), *self._warnings(ledger, bundle)]

    async def _adopt(self, ledger: Ledger, bundle: Bundle, input_id: str) -> list[Problem]:
        words = {"hint": _MEND, "reason": imported_from(self._found.name), "input_id": input_id}
        return await adopt_tree(self._store, self._world, ledger, bundle, self._mode, **words)

    async def _trial(self, values: Mapping[str, Any]) -> Ledger:
        ledger = scratch_ledger(self._store, self.root)
        with suppress(InputError):
            await self._adopt(ledger, self._bundle(values), "trial")
        return ledger

    def _bundle(self, values: Mapping[str, Any], environment: Document | None = None) -> Bundle:
        """`values` take the place of the masks, and so do those of the exported `environment`."""
        found, sections = self._found, {}
        for section in hidden.SECTIONS:
            revealed = {**values, **((environment or {}).get(section) or {})}
            shown = found.environment.get(section) or {}
            sections[section] = {name: revealed.get(name, it) if it == MASK else it for name, it in shown.items()}
        parameters = sections.pop("parameters")
        rest = {it: found.environment[it] for it in ("resource_registry", "event_sinks") if found.environment.get(it)}
        texts = {_TEMPLATE: found.template, _ENVIRONMENT: {**sections, **rest}}
        files = {**found.files, **{key: json.dumps(it, ensure_ascii=False, indent=1) for key, it in texts.items()}}
        return Bundle(Input(_TEMPLATE, files, (_ENVIRONMENT,), parameters), self._world.limits)

    def _record_failure(self, ledger: Ledger) -> None:
        """What Heat never began gets no record. The next plan visits everything, as after any failure."""
        objects = self._found.objects
        for copy in sorted(ledger.copies.values(), key=lambda it: it.path, reverse=True):
            if copy.path not in objects:
                ledger.forget(copy.key)
        ledger.amend_root(followed_input=None)
        Events(ledger, self._world.clock).of_stack(ledger.root.id, Verb.ADOPT, Progress.FAILED, self._found.failure)

    def _warnings(self, ledger: Ledger, bundle: Bundle) -> Iterator[Problem]:
        found, name = self._found, ledger.root.name
        if found.failure:
            yield Problem(f"the stack was {found.failure}", hint=f"`stoker plan {name}` shows what is left to do.")
        for it in ledger.findings.values():
            yield Problem(f"{it.path} is {it.finding}: {it.detail}", hint=f"`stoker heal {name}` makes it again.")
        for unknown in self.root.unknown_parameters:
            hint = "A plan that needs it asks for it. Give it then as it is now: nothing can show a wrong value."
            yield Problem(f"the hidden parameter '{unknown}' is unknown, since nothing reveals it", hint=hint)
        texts = bundle.input.files.values()
        if name != found.name and any("OS::stack_name" in it or "AWS::StackName" in it for it in texts):
            message = f"the template reads the stack's name, which was {found.name}"
            yield Problem(message, hint="A check shows what is named after it as drifted.")


def imported_from(heat_name: str) -> str:
    """The reason of the import's event."""
    return f"imported from Heat's {heat_name}"


def _not_revealed(name: str, consequence: str) -> Problem:
    message = f"Heat does not reveal the parameter '{name}', {consequence}"
    return Problem(message, hint=f"Give it with --parameter {name}=VALUE.")
