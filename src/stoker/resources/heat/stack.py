"""OS::Heat::Stack and AWS::CloudFormation::Stack: nested stacks whose template is a property."""

import re
from collections.abc import Sequence
from typing import ClassVar

from stoker.model.errors import InputError, Problem, suggest
from stoker.model.values import Value, is_secret, reveal
from stoker.resources.base import Properties
from stoker.resources.declaring import changeable
from stoker.resources.heat.group import fields_of
from stoker.resources.holder import (
    BadAttribute,
    Child,
    ChildStack,
    Destination,
    HolderType,
    NoSuchMember,
    Opening,
    Recipients,
)
from stoker.resources.schema import Attribute, Property, Shape
from stoker.template import Template, select

_MINUTES = changeable(Shape.INTEGER, "Minutes that its resources may take.")
_CONTEXT = {
    "region_name": Property(Shape.STRING, "Its region, if not that of the stack above. A new one replaces it."),
    "credential_secret_id": changeable(
        Shape.STRING, "A Barbican secret with the login to another project or cloud. A new project replaces it."
    ),
    "ca_cert": changeable(Shape.STRING, "The certificate of that cloud's authority, as PEM text."),
    "insecure": changeable(Shape.BOOLEAN, "Do not check that cloud's certificates.", default=False),
}
_STRAY_SECTION = re.compile(r"unknown key '(.*)' in the template")
# Heat's clients match this sentence.
_STRAY_IN_HEAT = (
    'Failed validating stack template using Heat endpoint at region "{}" due to '
    '"ERROR: The template section is invalid: {}"'
)


class _GivenTemplate(HolderType):
    source: ClassVar[str]
    timeout: ClassVar[str]

    def template(self, opening: Opening, source: str) -> Template:
        raise NotImplementedError

    def hide(self, properties: Properties, recipients: Recipients) -> Properties:
        [key], mark = self.parameters, recipients.of_text if self.text else recipients.of_file
        if key not in properties:
            return properties
        return {**properties, key: mark(properties.get(self.source), properties[key])}

    def child(self, opening: Opening) -> Child:
        source, [key] = reveal(opening.properties.get(self.source)), self.parameters
        if not isinstance(source, str):
            return Child(opening.template.generate({}), open=True)
        template = self.template(opening, source)
        if (given := fields_of(opening.properties.get(key, {}))) is None:
            given = dict.fromkeys(template.parameters, reveal(opening.properties[key]))
        minutes = reveal(opening.properties.get(self.timeout))
        return Child(
            template,
            {name: value for name, value in given.items() if value is not None},
            minutes=minutes if isinstance(minutes, int) else 0,
        )


class Stack(_GivenTemplate):
    """A nested stack, from a template that is given as text."""

    name = "OS::Heat::Stack"
    source = text = "template"
    timeout = "timeout"
    parameters = ("parameters",)
    properties = {
        "template": changeable(Shape.STRING, "The template itself, as from get_file.", required=True),
        "parameters": changeable(Shape.MAP, "Its parameters.", default={}),
        "timeout": _MINUTES,
        "context": changeable(Shape.MAP, "Where it is made.", fields=_CONTEXT),
    }
    attributes = {"stack_name": Attribute("Its name."), "outputs": Attribute("Its outputs, by name.")}

    has_destination = True

    def destination(self, properties: Properties) -> Destination:
        region, secret, *tls = (select(properties.get("context"), [name]) for name in _CONTEXT)
        return Destination(region, secret, *(tls if secret else ()))

    def template(self, opening: Opening, source: str) -> Template:
        if is_secret(opening.properties["template"]):  # What is read from the text would lose its mark.
            message = "a template that has a secret in its text is not supported"
            raise InputError(opening.problem("template", message, "Pass the secret in 'parameters'."))
        template = opening.around.bundle.parse(_file_of(opening, source), source)
        stray = next(filter(None, (_STRAY_SECTION.fullmatch(it.message) for it in template.problems)), None)
        if stray:
            problem = Problem(stray[0], in_heat=_STRAY_IN_HEAT.format(opening.around.region(), stray[1]))
            if (reworded := opening.around.reworded(problem)) != problem:
                raise InputError(reworded)
        if template.problems:
            raise InputError(*template.problems)
        return template

    def child_attribute(self, child: ChildStack, path: Sequence[Value]) -> Value:
        if not path:
            return {name: self.child_attribute(child, [name]) for name in self.attributes}
        if path[0] == "stack_name":
            return child.name()
        if path[0] != "outputs":
            raise BadAttribute(f"has no attribute '{path[0]}'", suggest(path[0], self.attributes))
        names = [name for name in child.template.outputs if len(path) == 1 or name == path[1]]
        return select({name: child.output(name) for name in names}, path[1:])


class CfnStack(_GivenTemplate):
    """A nested stack, from the template at a URL. Its attribute `Outputs.NAME` gives an output."""

    name = "AWS::CloudFormation::Stack"
    source = "TemplateURL"
    timeout = "TimeoutInMinutes"
    parameters = ("Parameters",)
    properties = {
        "TemplateURL": changeable(Shape.STRING, "Where the template is.", required=True),
        "Parameters": changeable(Shape.MAP, "Its parameters."),
        "TimeoutInMinutes": _MINUTES,
    }

    def template(self, opening: Opening, source: str) -> Template:
        bundle, position = opening.around.bundle, opening.definition.position
        if key := bundle.find(source, position.file):
            return bundle.load(key)
        raise InputError(bundle.missing(source, position.at("properties", "TemplateURL").location))

    def child_reference(self, child: ChildStack) -> Value:
        return child.arn()

    def child_attribute(self, child: ChildStack, path: Sequence[Value]) -> Value:
        outputs = {f"Outputs.{name}": name for name in child.template.outputs}
        if not path:
            return {}
        if path[0] not in outputs:
            raise NoSuchMember(f"has no attribute '{path[0]}'", suggest(path[0], outputs))
        return select(child.output(outputs[path[0]]), path[1:])


def _file_of(opening: Opening, text: str) -> str:
    """The file to which the text's file names are relative: the one that it comes from, or else its holder's."""
    bundle, position = opening.around.bundle, opening.definition.position
    name = position.at("properties", "template", "get_file").data
    files, likely = bundle.input.files, bundle.find(name, position.file) if isinstance(name, str) else None
    if likely and files[likely] == text:
        return likely
    return next((key for key in files if files[key] == text), f"{position.file}#{opening.definition.name}")
