"""A root's input, parsed as it is needed."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from stoker.model.errors import InputError, Location, Problem
from stoker.model.lazy import lazy
from stoker.model.limits import Limits
from stoker.model.records import Input
from stoker.template.clients import is_from_client
from stoker.template.environment import EnvironmentFile
from stoker.template.files import Incomplete, file_key, is_template_name, is_unmarked_utf16, seems_encoded
from stoker.template.merging import merge_environments
from stoker.template.notes import Notes, notes_on
from stoker.template.parse_cache import ParseCache
from stoker.template.parser import parse_template
from stoker.template.position import Report
from stoker.template.registry import Entry, Registry
from stoker.template.template import Parameter, Template


class Implementation(Struct, frozen=True):
    """What a resource's type comes to: a built-in type's name, or else a template."""

    name: str | None
    template: Template | None
    registry: Registry
    """The one that its nested stack gets."""


class Bundle:
    def __init__(self, input: Input, limits: Limits, template: Template | None = None) -> None:
        """`template` stands in if the input names none."""
        self.input = input
        self.limits = limits
        self._shelf = ParseCache(limits)
        self._lacking = input.unreadable if isinstance(input, Incomplete) else {}
        self.problems = [problem for problems in self._lacking.values() for problem in problems]
        self.warnings: list[Problem] = []
        self.unsupported: list[Problem] = []
        self._loaded: dict[str, Template | InputError] = {}
        self._keys: dict[tuple[str, str], str | None] = {}
        self._resolved: dict[Hashable, Implementation] = {}
        self._notes: dict[str, Notes] = {}
        self._written_names: dict[tuple[str, str], str] = {}
        """By a kept file name and the template that has it: the name that is written there."""
        unreadable: list[Problem] = []
        environments = []
        try:
            self.template = template if template and not input.template else self.load(input.template)
        except InputError as error:
            unreadable += error.problems
        for key in input.environments:
            try:
                environments.append(self._load_environment(key))
            except InputError as error:
                unreadable += error.problems
        if unreadable:
            raise InputError(*unreadable, *self.problems)
        self.has_unquoted_environment = any(it.report.has_unquoted for it in environments)
        report = Report(self.problems, self.warnings)
        self.environment = merge_environments(
            environments, input.parameters, self.template, self._type_of, report, limits
        )

    def load(self, key: str) -> Template:
        if key not in self._loaded:
            try:
                template = self._loaded[key] = self._template(key)
                self.problems += template.problems
                self.warnings += template.warnings
            except InputError as error:
                self._loaded[key] = error
        loaded = self._loaded[key]
        if isinstance(loaded, InputError):
            raise InputError(*loaded.problems)
        return loaded

    def parse(self, key: str, text: str) -> Template:
        """A template that a property holds. Its problems are the caller's to report."""
        key = self._keys_of_kept_texts.get(text, key)
        is_file = key in self.input.files and text == self.content(key)
        template = self._template(key) if is_file else self._shelf.template(key, text)
        if not template.problems and key not in self._loaded:
            self._loaded[key] = template
            self.warnings += template.warnings
        return template

    def find(self, name: str, base: str) -> str | None:
        """The key of a file: the one relative to the file that names it, or else the one of exactly that name.

        For a client of Heat's API the exact name comes first, since Heat knows no other.
        """
        name = self._written_names.get((name, base), name)
        if name in self._lacking:
            return None
        if (name, base) not in self._keys:
            keys = (name, file_key(name, base)) if is_from_client(self.input) else (file_key(name, base), name)
            self._keys[name, base] = next((key for key in keys if key in self.input.files), None)
        return self._keys[name, base]

    def content(self, key: str) -> str:
        """What `get_file` gives."""
        return self.notes(key).text or self.input.files[key]

    @lazy
    def binary_files(self) -> frozenset[str]:
        """The keys of those that are in base64. A client does not say which it has encoded."""
        files, must_guess = self.input.files, is_from_client(self.input)
        return frozenset(key for key in files if self.notes(key).binary or (must_guess and seems_encoded(files[key])))

    @lazy
    def unmarked_utf16_files(self) -> frozenset[str]:
        """The keys of those that pass for UTF-8, and so are not in base64."""
        return frozenset(key for key, text in self.input.files.items() if is_unmarked_utf16(text))

    @property
    def given_parameters(self) -> tuple[str, ...]:
        """The root template's parameters that do not fall back to their own default."""
        values = self.environment.parameters, self.environment.parameter_defaults
        return tuple(name for name in self.template.parameters if any(it.get(name) is not None for it in values))

    @property
    def spoilt_calls(self) -> list[Problem]:
        return [problem for it in self._loaded.values() if isinstance(it, Template) for problem in it.spoilt_calls]

    def notes(self, key: str) -> Notes:
        if key not in self._notes:
            self._notes[key] = notes_on(key, self.input.files)
        return self._notes[key]

    def missing(self, name: str, named_at: Location | None) -> Problem:
        """Why `find` found nothing."""
        if name in self._lacking:
            return self._lacking[name][0]
        hint = "Write its name out as a type or a get_file, or offer it with --files (in 'files', to a server)."
        return Problem(f"the file '{name}' is not in the input", named_at, hint)

    def resolve(
        self,
        type_name: str,
        resource_name: str,
        template: Template,
        registry: Registry,
        is_built_in: Callable[[str], bool] = lambda _: True,
    ) -> Implementation:
        """Given `is_built_in`, a mapping that leads to no type is passed over, as in Heat."""
        if registry.own.sections:  # Only then does the resource's name matter.
            return self._resolve(type_name, resource_name, template, registry, is_built_in)
        if (key := (type_name, template.file, registry, is_built_in)) not in self._resolved:
            self._resolved[key] = self._resolve(type_name, resource_name, template, registry, is_built_in)
        return self._resolved[key]

    def _resolve(
        self,
        type_name: str,
        resource_name: str,
        template: Template,
        registry: Registry,
        is_built_in: Callable[[str], bool],
    ) -> Implementation:
        found = type_name if is_template_name(type_name) else registry.look_up(type_name, resource_name, is_built_in)
        if isinstance(found, Entry):
            name, base, child_registry = found.target, found.base, registry.for_child(resource_name, found)
        else:
            name, base, child_registry = found, template.file, registry.for_child(resource_name, None)
        if name.endswith((".yml", ".json")):
            hint = "A template's name must end in .yaml or .template."
            raise InputError(Problem(f"'{name}' is not a type", _named_at(found, template, resource_name), hint))
        if not is_template_name(name):
            return Implementation(name, None, child_registry)
        if key := self.find(name, base) or self._find_passed_down(name):
            return Implementation(None, self.load(key), child_registry)
        raise InputError(self.missing(name, _named_at(found, template, resource_name)))

    def _find_passed_down(self, name: str) -> str | None:
        """A group's definition may come as a parameter, with a name that is relative to the template that wrote it."""
        return next(filter(None, (self.find(name, base) for base in self._loaded)), None)

    def _template(self, key: str) -> Template:
        """It computes with the values that the stack keeps. Its `position` has the file as it is written."""
        written = self._shelf.template(key, self._text(key))
        if not (kept := self.notes(key).values):
            return written
        self._written_names |= {(it.value, key): it.written for it in kept}
        return replace(parse_template(key, self._text(key), self.limits, kept), position=written.position)

    @lazy
    def _keys_of_kept_texts(self) -> dict[str, str]:
        return {text: key for key in self.input.files if (text := self.notes(key).text)}

    def _text(self, key: str) -> str:
        if key not in self.input.files:
            raise InputError(self.missing(key, None))
        return self.input.files[key]

    def _load_environment(self, key: str) -> EnvironmentFile:
        parsed = self._shelf.environment(key, self._text(key))
        self.problems += parsed.report.problems
        self.warnings += parsed.report.warnings
        self.unsupported += parsed.unsupported
        return parsed

    def _type_of(self, name: str) -> str | None:
        parameter = self.template.parameters.get(name)
        return parameter.type if parameter else self._nested_types.get(name)

    @lazy
    def hidden_parameters(self) -> set[str]:
        """The names that any of its templates hides."""
        return {it.name for it in (*self.template.parameters.values(), *self._nested_parameters()) if it.hidden}

    @lazy
    def _nested_types(self) -> dict[str, str]:
        return {parameter.name: parameter.type for parameter in self._nested_parameters()}

    def _nested_parameters(self) -> Iterator[Parameter]:
        shelf = ParseCache(self.limits)
        for key in filter(is_template_name, self.input.files):
            # A file that is no template matters only if a resource uses it.
            with suppress(InputError):
                yield from shelf.template(key, self.input.files[key]).parameters.values()


def _named_at(found: Entry | str, template: Template, resource_name: str) -> Location | None:
    if isinstance(found, Entry):
        return found.location
    definition = template.resources.get(resource_name)
    return definition.position.at("type").location if definition else Location(template.file)
