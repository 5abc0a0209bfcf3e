"""Lays a stored input out as the files of one folder, with its hidden values masked."""

import base64
import json
import posixpath
from collections.abc import Mapping, Set
from contextlib import suppress
from typing import Any

import yaml
from msgspec import Struct

from stoker.inputs.hidden_values import environment_in, masked_files
from stoker.model.errors import InputError
from stoker.model.limits import Limits
from stoker.model.records import Input
from stoker.model.values import MASK
from stoker.template.clients import is_from_client
from stoker.template.document import is_json
from stoker.template.files import Mention, file_key, is_remote, is_url, mentions, seems_encoded
from stoker.template.notes import is_notes, notes_on
from stoker.template.parse_cache import ParseCache

_NAMES = {
    "<template>": "template.yaml",
    "<environment>": "environment.yaml",
    "<stored environment>": "environment.yaml",
}
_PARAMETERS = "<parameters>"


class Layout(Struct, frozen=True):
    """Each name is a relative path that stays within the folder."""

    template: str
    environments: tuple[str, ...]
    files: Mapping[str, str | bytes]
    parameters: str | None
    """The last of the environments, if some parameters were given by themselves."""
    offers_files: bool
    """Some file is named by no other, so the template's folder must be offered with `--files`."""


def layout_of(given: Input, hidden: Set[str], limits: Limits) -> Layout:
    texts = {key: text for key, text in masked_files(given, hidden, limits).items() if not is_notes(key)}
    if parameters := {name: MASK if name in hidden else it for name, it in given.parameters.items()}:
        texts[_PARAMETERS] = _as_yaml({"parameters": parameters})
    places, parser = _places(given.template, [*texts]), ParseCache(limits)
    files: dict[str, str | bytes] = {}
    named = {given.template, *given.environments, _PARAMETERS}
    for key, text in texts.items():
        if notes_on(key, given.files).binary or (is_from_client(given) and seems_encoded(text)):
            files[places[key]] = base64.b64decode(text)
            continue
        data, found = _parsed(parser, key, text, is_environment=key in given.environments)
        targets = {it.name: target for it in found for target in (it.name, it.key) if target in texts}
        named.update(targets.values())
        renamed = {
            name: posixpath.relpath(places[target], posixpath.dirname(places[key]) or ".")
            for name, target in targets.items()
            if is_url(name) or file_key(name, places[key]) != places[target]
        }
        if renamed:
            data = _renamed(data, renamed)
            text = json.dumps(data, ensure_ascii=False) if is_json(text) else _as_yaml(data)
        files[places[key]] = text
    own = places.get(_PARAMETERS)
    environments = (*(places[key] for key in given.environments), *filter(None, [own]))
    offers_files = any(key not in named and "/" not in key for key in texts)
    return Layout(places[given.template], environments, files, own, offers_files)


def _places(template: str, keys: list[str]) -> dict[str, str]:
    """Files keep their places relative to each other. A bare name is beside the template."""
    local = {key: file_key(key, "") for key in keys if key.startswith("/") or (is_url(key) and not is_remote(key))}
    top = posixpath.commonpath([posixpath.dirname(it) for it in local.values()]) if local else ""
    wanted = {key: posixpath.relpath(path, top) for key, path in local.items()}
    wanted |= {key: key.partition("://")[2] for key in keys if is_remote(key)}
    home, names = posixpath.dirname(wanted.get(template, "")), {**_NAMES, _PARAMETERS: "parameters.yaml"}
    places: dict[str, str] = {}
    files: set[str] = set()
    folders: set[str] = set()
    for key in sorted(keys, key=lambda it: it in names):
        path = wanted.get(key) or f"{home}/{names.get(key, key)}"
        parts = [part for part in path.split("/") if part not in ("", ".", "..")] or ["file"]
        for depth in range(len(parts)):
            while (it := "/".join(parts[: depth + 1])) in files or (depth == len(parts) - 1 and it in folders):
                parts[depth] = f"_{parts[depth]}"
            (files if depth == len(parts) - 1 else folders).add(it)
        places[key] = "/".join(parts)
    return places


def _parsed(parser: ParseCache, key: str, text: str, *, is_environment: bool) -> tuple[Any, list[Mention]]:
    """The file's data and the files that it names, if it is a template or an environment."""
    if is_environment and (environment := environment_in(parser, key, text)):
        return environment.top.data, list(environment.mentions())
    if "heat_template_version" in text or "TemplateFormatVersion" in text:
        with suppress(InputError):
            top = parser.template(key, text).position
            return top.data, list(mentions(top))
    return None, []


def _renamed(data: Any, names: Mapping[str, str]) -> Any:
    if isinstance(data, dict):
        return {key: _renamed(item, names) for key, item in data.items()}
    if isinstance(data, list):
        return [_renamed(item, names) for item in data]
    return names.get(data, data) if isinstance(data, str) else data


def _as_yaml(data: Any) -> str:
    return yaml.dump(json.loads(json.dumps(data)), Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)
