"""Builds bundles and scopes from text."""

import json
import textwrap

from stoker.model.limits import Limits
from stoker.model.records import Input
from stoker.template import Bundle, Scope, bind, select

LIMITS = Limits()


class Resources:
    """Each resource is a map of its attributes, and its id is its name in capitals."""

    def __init__(self, **attributes):
        self.attributes = attributes

    def reference(self, name):
        return name.upper()

    def attribute(self, name, path, location):
        return select(self.attributes[name], path)


def hot(body="", version="wallaby"):
    """The body starts on line 2."""
    return f"heat_template_version: {version}\n{textwrap.dedent(body).lstrip()}"


def bundle_of(template, *environments, files=None, parameters=None, limits=LIMITS):
    named = {f"/env/{number}.yaml": textwrap.dedent(text) for number, text in enumerate(environments)}
    every_file = {"/t/main.yaml": template, **named, **(files or {})}
    return Bundle(Input("/t/main.yaml", every_file, tuple(named), parameters or {}), limits)


def bound(bundle, given=None, *, nested=False, unset_ok=False):
    environment = bundle.environment
    given = environment.parameters if given is None else given
    defaults = environment.parameter_defaults
    values, report = bind(bundle.template, given, defaults, nested=nested, unset_ok=unset_ok, where=environment.locate)
    return values, report.problems


def scope_of(bundle, parameters=None, resources=None, facade=None):
    """The parameters are taken as they are, on top of the defaults."""
    pseudo = {name: name.partition("::")[2] for name in bundle.template.language.pseudo_parameters}
    values = bound(bundle, unset_ok=True)[0] | pseudo | (parameters or {})
    return Scope(bundle.template, bundle, values, resources or Resources(), facade)


def evaluate(expression, limits=LIMITS, **parameters):
    """The value of an expression in flow YAML, in which `$x` stands for `{get_param: x}`."""
    for name in parameters:
        expression = expression.replace(f"${name}", f"{{get_param: {name}}}")
    declared = json.dumps({name: {"type": "json"} for name in parameters})
    bundle = bundle_of(hot(f"parameters: {declared}\noutputs:\n  it:\n    value: {expression}"), limits=limits)
    assert not bundle.problems
    return scope_of(bundle, parameters).evaluate(bundle.template.outputs["it"].value)
