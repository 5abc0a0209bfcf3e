"""Which parameters an input hides, and its files without their values."""

import json
import re
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from typing import Any

import yaml

from stoker.model.errors import InputError
from stoker.model.limits import Limits
from stoker.model.records import Input
from stoker.model.values import MASK, parts
from stoker.template import Parameter, Template
from stoker.template.environment import EnvironmentFile
from stoker.template.files import mentions
from stoker.template.parse_cache import ParseCache

SECTIONS = ("parameters", "parameter_defaults")
"""The sections of an environment that hold values."""

_TEMPLATE_VERSION = re.compile("heat_template_version|TemplateFormatVersion")


def hidden_names(limits: Limits, *inputs: Input) -> set[str]:
    """The names that any template hides. An environment's value goes to every template that has its name."""
    return {parameter.name for parameter in hidden_parameters(limits, *inputs)}


def hidden_parameters(limits: Limits, *inputs: Input) -> list[Parameter]:
    templates = (template for given in inputs for template in _templates(given, limits))
    return [parameter for template in templates for parameter in template.parameters.values() if parameter.hidden]


def masked_files(given: Input, hidden: Set[str], limits: Limits) -> dict[str, str]:
    """Every file, with the mask for each hidden value of an environment.

    An environment is recognised by its contents, since a client may send one that its request does not name.
    A file that a template reads with `get_file` is never masked: a client may create the stack again from it.
    """
    templates = list(_templates(given, limits))
    read = {key for it in templates for mention in mentions(it.position) for key in (mention.name, mention.key)}
    declared = {name for template in templates for name in template.parameters}
    files, parser = dict(given.files), ParseCache(limits)
    for key, text in given.files.items():
        if key not in read and "parameter" in text and (environment := environment_in(parser, key, text)):
            masks = {
                (section, name): MASK
                for section in SECTIONS
                for name, value in environment.sections[section].items()
                # A file outlasts a parameter that an update drops, and then nothing says whether that was hidden.
                if value is not None and (name in hidden or (section == "parameters" and name not in declared))
            }
            files[key] = with_values(environment, text, masks) if masks else text
    return files


def environment_in(parser: ParseCache, key: str, text: str) -> EnvironmentFile | None:
    """None if the text is no environment."""
    with suppress(InputError):
        environment = parser.environment(key, text)
        return None if any(map(_TEMPLATE_VERSION.search, environment.top.data)) else environment
    return None


def with_values(environment: EnvironmentFile, text: str, values: Mapping[tuple[str, str], Any]) -> str:
    """The file's text with other values, given by section and name. Comments go, as they may hold old values."""
    data = json.loads(json.dumps(environment.top.data))  # This copy shares no part with another, as aliases do.
    for (section, name), value in values.items():
        data[section][name] = value
    if text.lstrip().startswith("{"):
        return json.dumps(data, ensure_ascii=False)
    return yaml.dump(data, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)


def _templates(given: Input, limits: Limits) -> Iterator[Template]:
    """The templates in files of any name, and those that are inline in a value, as for an `OS::Heat::Stack`."""
    parser = ParseCache(limits)
    pending = [*given.files.items(), *(("", text) for text in _texts(dict(given.parameters)))]
    seen = set()
    while pending:
        key, text = pending.pop()
        if (key, text) in seen or not _TEMPLATE_VERSION.search(text):
            continue
        seen.add((key, text))
        try:
            template = parser.template(key, text)
        except InputError:
            environment = environment_in(parser, key, text)
            pending += ((key, inner) for inner in _texts(environment.top.data if environment else None))
        else:
            yield template
            pending += ((key, inner) for inner in _texts(template.position.data))


def _texts(data: Any) -> Iterator[str]:
    return (part for part in parts(data) if isinstance(part, str))
