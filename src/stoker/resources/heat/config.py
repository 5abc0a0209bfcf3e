"""The software configs, and what all configs share."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from stoker.model import guests
from stoker.model.ids import UUID_PATTERN
from stoker.model.records import Copy
from stoker.model.values import Value, conceal, is_known, reveal
from stoker.resources.base import Attributes, Context, Properties, StepFailed
from stoker.resources.coercion import coerce
from stoker.resources.heat.identified import Identified
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.template.constraints import AllowedValues, Length

GROUP = Property(Shape.STRING, "Which tool on the server runs it.", default="Heat::Ungrouped")
COMPONENT = "component"
"""The group of a config that has one part for each action."""

_TYPES = {
    "String": {"default": Property(Shape.STRING, required=True)},
    "Number": {"default": Property(Shape.NUMBER)},
    "CommaDelimitedList": {"default": Property(Shape.LIST, required=True)},
    "Json": {"default": Property(Shape.MAP, required=True)},
    "Boolean": {"default": Property(Shape.BOOLEAN)},
}
_VARIABLE = {
    "name": Property(Shape.STRING, "Its name.", required=True),
    "description": Property(Shape.STRING, "What it is for."),
    "type": Property(Shape.STRING, "What it holds.", default="String", constraints=(AllowedValues((*_TYPES,)),)),
}
_INPUT = _VARIABLE | {
    "default": Property(Shape.ANY, "Its value, unless a deployment gives one."),
    "replace_on_change": Property(Shape.BOOLEAN, "A new value replaces the deployment.", default=False),
}
_OUTPUT = _VARIABLE | {"error_output": Property(Shape.BOOLEAN, "Any value fails the deployment.", default=False)}
_INTERFACE = {
    "inputs": Property(Shape.LIST, "What it takes.", item=Property(Shape.MAP, fields=_INPUT)),
    "outputs": Property(Shape.LIST, "What it gives back.", item=Property(Shape.MAP, fields=_OUTPUT)),
    "options": Property(Shape.MAP, "Settings for the tool that runs it."),
}
_PART = {
    "actions": Property(
        Shape.LIST,
        "When it runs.",
        default=["CREATE", "UPDATE"],
        item=Property(Shape.STRING),
        constraints=(Length(1, None),),
    ),
    "config": Property(Shape.STRING, "The body."),
    "tool": Property(Shape.STRING, "Which tool on the server runs it.", required=True),
}


class Config(Identified):
    """A body of text that others embed by its id. It never changes: an edit makes a new config."""

    attributes = {
        "config": Attribute("The body.", depends=None),
        "show": Attribute("The whole record.", depends=None, on_demand=True),
    }

    def reference(self, copy: Copy) -> Value:
        # The id stands for the body, so whatever takes it must be as secret as the body is.
        return conceal(copy.id) if copy.secrets else copy.id

    def as_config(self, copy: Copy) -> guests.Config:
        return guests.Config(
            key=str(copy.id),
            copy=copy.key,
            name=copy.physical_name,
            group=copy.properties.get("group", GROUP.default),
            body=copy.attributes.get("config"),
            inputs=[shown_input(entry) for entry in copy.properties.get("inputs", ())],
            outputs=[{"description": "", **entry} for entry in copy.properties.get("outputs", ())],
            options=copy.properties.get("options", {}),
            created=copy.created,
        )

    async def fetch(self, context: Context, attribute: str) -> Any:
        return config_document(self.as_config(context.copy))

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        if not UUID_PATTERN.fullmatch(context.id):  # Whatever embeds it would take any other id for text.
            raise StepFailed(f"the id of a config must be a UUID, not '{context.id}'")
        return await super().adopt(context, notes)


class SoftwareConfig(Config):
    """A script or manifest, for a server's user data or a deployment."""

    name = "OS::Heat::SoftwareConfig"
    keeps_texts = True
    properties = {"config": Property(Shape.STRING, "The body."), "group": GROUP, **_INTERFACE}
    attributes = Config.attributes | {"config": Attribute("The body.", depends=("config",))}

    def foresee(self, wanted: Properties) -> Attributes:
        return {"config": wanted.get("config")}


class StructuredConfig(SoftwareConfig):
    """A config whose body is a map, in which a structured deployment fills in `{get_input: NAME}`."""

    name = "OS::Heat::StructuredConfig"
    properties = SoftwareConfig.properties | {"config": Property(Shape.MAP, "The body.")}


class SoftwareComponent(Config):
    """A config with a part for each action in a deployment's life."""

    name = "OS::Heat::SoftwareComponent"
    properties = {
        "configs": Property(
            Shape.LIST,
            "Its parts.",
            required=True,
            item=Property(Shape.MAP, fields=_PART),
            constraints=(Length(1, None),),
        ),
        **_INTERFACE,
    }
    attributes = Config.attributes | {"configs": Attribute("Its parts.", depends=("configs",))}

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if is_known(configs := properties["configs"]):
            actions = [action for part in configs for action in set(part["actions"])]
            if len(actions) > len(set(actions)):
                yield Flaw(("configs",), "two of its configs are for the same action", "Give each action one.")

    def foresee(self, wanted: Properties) -> Attributes:
        return {"config": {"configs": wanted["configs"]}, "configs": wanted["configs"]}

    def as_config(self, copy: Copy) -> guests.Config:
        return replace(super().as_config(copy), group=COMPONENT)


class CloudConfig(Config):
    """Settings for cloud-init, written out as YAML."""

    name = "OS::Heat::CloudConfig"
    properties = {"cloud_config": Property(Shape.MAP, "The settings.")}

    def foresee(self, wanted: Properties) -> Attributes:
        import yaml

        settings = wanted.get("cloud_config")
        if not is_known(settings):
            return {}
        # `reveal` rebuilds each list and map: one that stood in two places would be written as an alias.
        return {"config": "#cloud-config\n" + yaml.dump(reveal(settings), Dumper=yaml.CSafeDumper)}


def config_document(config: guests.Config) -> dict[str, Any]:
    """As guests and callers read it."""
    return {
        "id": config.key,
        "name": config.name,
        "group": config.group,
        "creation_time": f"{datetime.fromtimestamp(config.created, UTC):%Y-%m-%dT%H:%M:%SZ}",
        "config": config.body,
        "inputs": config.inputs,
        "outputs": config.outputs,
        "options": config.options,
    }


def shown_input(entry: Properties) -> Properties:
    """With its default in its own type, where it fits."""
    typed, flaws = coerce(_TYPES[entry["type"]], {"default": entry.get("default")})
    shown = {"description": "", **entry, **({} if flaws else typed)}
    if not shown["replace_on_change"]:
        del shown["replace_on_change"]
    return shown


def body_of(context: Context, text: str) -> str:
    """The body of the config whose id this is, or else the text itself."""
    config = context.guests.config(text) if UUID_PATTERN.fullmatch(text) else None
    if config is None:
        return text
    return config.body or "" if isinstance(config.body, str | None) else json.dumps(config.body)
