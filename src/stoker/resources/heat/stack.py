"""OS::Heat::Stack and AWS::CloudFormation::Stack: nested stacks whose template is a property."""

import re
from collections.abc import Iterable, Sequence
from typing import ClassVar

from msgspec.structs import replace

from stoker.model.errors import InputError, Problem, suggest
from stoker.model.values import Value, is_secret, reveal
from stoker.resources.base import Properties
from stoker.resources.declaring import changeable, is_set
from stoker.resources.heat.group import fields_of
from stoker.resources.holder import BadAttribute, Child, ChildStack, HolderType, NoSuchMember, Opening, Recipients
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.template import Template, select

_MINUTES = changeable(Shape.INTEGER, "Minutes that its resources may take.")
_CONTEXT = {
    "region_name": Property(Shape.STRING, "It must be the region of the stack above."),
    "credential_secret_id": changeable(Shape.STRING, "Not supported."),
    "ca_cert": changeable(Shape.STRING, "Taken, and not needed: no other engine is called."),
    "insecure": changeable(Shape.BOOLEAN, "Likewise.", default=False),
}
_STRAY_SECTION = re.compile(r"unknown key '(.*)' in the template")
# Heat's clients match these sentences.
_NO_REGION_IN_HEAT = (
    'Cannot establish connection to Heat endpoint at region "{0}" due to '
    '"public endpoint for orchestration service in {0} region not found"'
)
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

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        if isinstance(context := properties.get("context"), dict) and is_set(context, "credential_secret_id"):
            message = "credential_secret_id is not supported: a tree of stacks lies in one project of one cloud"
            yield Flaw(("context", "credential_secret_id"), message, "Apply that template as a stack of its own.")

    def child(self, opening: Opening) -> Child:
        asked = reveal(select(opening.properties.get("context"), ["region_name"]))
        if asked and isinstance(asked, str) and isinstance(own := opening.around.region(), str) and asked != own:
            here = own or "which the cloud's settings do not name"
            hint = f"A tree of stacks lies in one region ({here}). Apply that template as a stack of its own."
            problem = opening.problem("context", f"a stack in the region '{asked}' is not supported", hint)
            in_heat = "" if is_secret(opening.properties["context"]) else _NO_REGION_IN_HEAT.format(asked)
            raise InputError(opening.around.reworded(replace(problem, in_heat=in_heat)))
        return super().child(opening)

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
