"""Lays what a nested stack was given directly over what its holder passes down."""

from msgspec.structs import replace

from stoker.model.requests import Edit
from stoker.resources.holder import Child
from stoker.template import Bundle, Registry


def edited(edit: Edit, above: Bundle, child: Child, registry: Registry) -> tuple[Bundle, Child, Registry]:
    files = edit.input.files if edit.whole else {**above.input.files, **edit.input.files}
    bundle = Bundle(replace(edit.input, files=files), above.limits, child.template)
    own = bundle.environment
    if edit.whole:
        return bundle, replace(child, template=bundle.template, parameters=own.parameters), own.registry
    passed_down = {name: value for name, value in child.parameters.items() if name in bundle.template.parameters}
    bundle.environment = replace(own, parameter_defaults=above.environment.parameter_defaults | own.parameter_defaults)
    child = replace(child, template=bundle.template, parameters=passed_down | own.parameters)
    return bundle, child, registry.overlaid(own.registry)
