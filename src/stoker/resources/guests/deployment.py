"""The deployments: each has a server run a config, and takes its outputs."""

from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any

from stoker.cloud import Cloud
from stoker.model.changes import Disruption
from stoker.model.guests import Config
from stoker.model.records import Copy, Verb
from stoker.model.values import Value, identical, is_known, parts
from stoker.resources.base import Attributes, Context, Peers, Properties, StepFailed
from stoker.resources.guests import config_notes, delivery, polling, swift_uploads
from stoker.resources.guests.derivation import OWN_PREFIX, answers_of, input_named, substituted
from stoker.resources.guests.handle import SIGNALS
from stoker.resources.guests.outcome import STATUS_CODE, STDERR, STDOUT
from stoker.resources.guests.reporting import handles_in
from stoker.resources.heat.identified import Identified
from stoker.resources.roles import Callback
from stoker.resources.schema import Attribute, Property, Shape, Update, is_note
from stoker.resources.swift import temp_urls
from stoker.template.constraints import AllowedValues

_OUTPUT = Attribute("An output that its config declares.", depends=None)


class SoftwareDeployment(Identified):
    """Runs a config on a server, and waits for the answer. Each output of the config is an attribute too."""

    name = "OS::Heat::SoftwareDeployment"
    keeps_texts = True
    service = "compute"
    deploys = True
    properties = {
        "server": Property(Shape.STRING, "The server's id.", required=True),
        "config": Property(Shape.STRING, "The config's id.", update=Update.IN_PLACE),
        "input_values": Property(Shape.MAP, "Values for the config's inputs.", update=Update.IN_PLACE),
        "actions": Property(
            Shape.LIST,
            "When it runs. A component says so itself.",
            default=["CREATE", "UPDATE"],
            update=Update.IN_PLACE,
            constraints=(AllowedValues(("CREATE", "UPDATE", "DELETE", "SUSPEND", "RESUME")),),
        ),
        "name": Property(Shape.STRING, "A server runs its deployments in order of name.", update=Update.IN_PLACE),
        "signal_transport": Property(
            Shape.STRING,
            "How the guest answers.",
            default="CFN_SIGNAL",
            constraints=(AllowedValues(SIGNALS),),
        ),
    }
    attributes = {
        STDOUT: Attribute("What the config printed.", depends=None),
        STDERR: Attribute("What it printed as errors.", depends=None),
        STATUS_CODE: Attribute("Its exit code.", depends=None),
        "show": Attribute("Always null."),
    }

    def borrows(self, properties: Properties) -> str | None:
        return swift_uploads.needed_service(properties)

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return [temp_urls.KEY_IS_SET] if self.borrows(wanted) else ()

    async def settle(self, cloud: Cloud, wanted: Properties, copy: Copy | None, peers: Peers) -> Properties:
        if copy and _is_unchanged(wanted, copy):
            return copy.properties  # Whoever owns the config may have deleted it since.
        config = config_notes.config_of(wanted, peers)
        if config is not None:
            self.vet_inputs(wanted, config)
        return {**wanted, **config_notes.notes_on(config)}

    def vet(self, wanted: Properties, metadata: Value, copy: Copy | None, peers: Peers) -> None:
        if copy and _is_unchanged(wanted, copy):
            return
        config_notes.require_agent(wanted["server"], peers)
        if polling.cannot_poll(peers.record(wanted["server"])):
            settled = {**wanted, **config_notes.notes_on(config_notes.config_of(wanted, peers))}
            if config_notes.waits(settled, Verb.UPDATE if copy and copy.ready else Verb.CREATE):
                raise StepFailed(polling.CANNOT_POLL)

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        return is_note(name) or identical(wanted.get(name) or None, copy.properties.get(name) or None)

    def rule(self, name: str, wanted: Properties, copy: Copy) -> tuple[Update, Disruption]:
        if name in config_notes.replacing(wanted, copy.properties):
            return Update.REPLACE, Disruption.NONE
        return super().rule(name, wanted, copy)

    def attribute(self, name: str, properties: Properties) -> Attribute | None:
        return self.attributes.get(name, _OUTPUT if config_notes.may_output(properties, name) else None)

    def uses(self, properties: Properties, metadata: Value, peers: Peers) -> Iterable[str]:
        return properties["server"], *handles_in([properties.get("config"), properties.get("input_values")], peers)

    def callback(self, properties: Properties, verb: str) -> Callback:
        return (
            Callback.NEEDED if config_notes.waits(properties, verb) and not self.borrows(properties) else Callback.NONE
        )

    def waits_through(self, properties: Properties, verb: str) -> Value:
        return properties["server"] if config_notes.waits(properties, verb) else None

    def carries_token(self, copy: Copy) -> bool:
        return False

    def vet_inputs(self, wanted: Properties, config: Properties) -> None:
        """Raises `StepFailed` if the config needs an input that it will not get."""

    def body(self, properties: Properties, config: Config) -> Any:
        """What the guest gets to run. The config has its inputs' values."""
        return config.body or ""

    async def finish(self, context: Context) -> Attributes:
        return await self._with_outputs(context, context.copy.properties, Verb.CREATE)

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        return await self._with_outputs(context, wanted, Verb.UPDATE)

    async def suspend(self, context: Context) -> None:
        await delivery.run(context, context.copy.properties, Verb.SUSPEND, self.body)

    async def resume(self, context: Context) -> None:
        await delivery.run(context, context.copy.properties, Verb.RESUME, self.body)

    async def delete(self, context: Context) -> None:
        config = context.copy.properties.get("config")
        is_lost = config and context.guests.config(config) is None  # That must not make the stack undeletable.
        if (context.copy.ready or context.guests.deployment()) and not is_lost:
            await delivery.run(context, context.copy.properties, Verb.DELETE, self.body)
        await delivery.withdraw(context)

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        outputs = notes.get("outputs")
        await context.remember(outputs=outputs if isinstance(outputs, dict) else {})
        if self.borrows(context.copy.properties):
            await context.remember(container=answers_of(context))
        return self._attributes(context.copy)

    async def _with_outputs(self, context: Context, properties: Properties, action: Verb) -> Attributes:
        answered = await delivery.run(context, properties, action, self.body)
        if answered and answered.output_values:  # As a note, they go along when the stack is abandoned and adopted.
            await context.remember(outputs={**context.copy.data.get("outputs", {}), **answered.output_values})
        return self._attributes(context.copy)

    def _attributes(self, copy: Copy) -> Attributes:
        return {**dict.fromkeys(self.attributes), **copy.data.get("outputs", {})}


def _is_unchanged(wanted: Properties, copy: Copy) -> bool:
    return identical(wanted, {name: it for name, it in copy.properties.items() if not is_note(name)})


class StructuredDeployment(SoftwareDeployment):
    """A deployment that puts the inputs' values into a structured config itself."""

    name = "OS::Heat::StructuredDeployment"
    keeps_texts = False
    properties = SoftwareDeployment.properties | {
        "input_key": Property(Shape.STRING, "The key that stands for an input.", default="get_input"),
        "input_values_validate": Property(
            Shape.STRING,
            "Whether an input that is neither declared nor given is null, or refused.",
            default="LAX",
            constraints=(AllowedValues(("LAX", "STRICT")),),
        ),
    }

    def vet_inputs(self, wanted: Properties, config: Properties) -> None:
        given, declared = wanted.get("input_values", {}), config.get("inputs", [])
        if wanted["input_values_validate"] == "STRICT" and isinstance(given, dict) and is_known(declared):
            names = {*given, *(entry["name"] for entry in declared)}
            for part in parts([config.get("config"), config.get("configs")]):
                name = input_named(part, wanted["input_key"])
                if name is not None and name not in names and not name.startswith(OWN_PREFIX):
                    raise StepFailed(f"its config reads the input '{name}', which is neither declared nor given")

    def body(self, properties: Properties, config: Config) -> Any:
        values = {entry["name"]: entry["value"] for entry in config.inputs}
        return substituted(config.body, properties["input_key"], values) or {}
