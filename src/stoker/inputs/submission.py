"""Turns what a client sends into an input. The server never reads one of its own files for a caller."""

import json
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from stoker.inputs.files import plain_parameter
from stoker.inputs.urls import fetch_listed
from stoker.model.ages import keep_old_in
from stoker.model.errors import InputError, Location, Problem
from stoker.model.limits import Limits
from stoker.model.records import Input, Terms
from stoker.model.redacted import Redacted
from stoker.model.values import MASK
from stoker.template import Bundle, Template
from stoker.template.budget import TooLarge
from stoker.template.environment import sinks_of
from stoker.template.files import Mention, is_remote, mentions
from stoker.template.notes import is_notes
from stoker.template.parse_cache import ParseCache
from stoker.template.registry import Entry

TEMPLATE = "<template>"
ENVIRONMENT = "<environment>"
_STORED_ENVIRONMENT = "<stored environment>"
"""The keys in `Input.files` for the parts of a request that have no file name."""

NOTHING = Input("", {})


class Submission(Redacted, frozen=True, kw_only=True):
    """A template and all that goes with it, as a client sends them. None means "not given"."""

    template: str | Mapping[str, Any] | None = None
    template_url: str | None = None
    files: Mapping[str, str] = {}
    files_container: str | None = None
    """A Swift container with more files, which the use case reads into `files`."""
    environment: str | Mapping[str, Any] | None = None
    environment_files: Sequence[str] = ()
    """Keys of `files`. With any, `environment` is ignored, as in Heat."""
    parameters: Mapping[str, Any] = {}
    overlay: bool = False
    """What is given overlays the stored input, as in Heat's PATCH."""
    clear_parameters: Sequence[str] = ()
    tags: Sequence[str] | None = None
    timeout_minutes: int | None = None
    rollback: bool | None = None
    observe: bool = False
    """Heat's `converge`: read every object from the cloud first."""
    adopt: str | Mapping[str, Any] | None = None
    """What an abandon or an export returned."""

    @property
    def changes_input(self) -> bool:
        parts = self.files, self.environment, self.environment_files, self.parameters, self.clear_parameters
        return self.template is not None or any((self.template_url, self.files_container, *parts))

    def terms(self, earlier: Terms) -> Terms:
        """As in Heat, an update that is not an overlay drops the tags, but keeps the time-out and the rollback flag."""
        tags = earlier.tags if self.overlay else ()
        keep_old_in(self.tags or ())
        return Terms(
            tags=tags if self.tags is None else tuple(self.tags),
            timeout_minutes=self.timeout_minutes or earlier.timeout_minutes,
            rollback=earlier.rollback if self.rollback is None else self.rollback,
        )


class InputComposer:
    def __init__(self, limits: Limits, fetch_hosts: frozenset[str]) -> None:
        self.limits = limits
        self._hosts = fetch_hosts

    def compose(
        self,
        given: Submission,
        stored: Input = NOTHING,
        default_template: Template | None = None,
        *,
        unmask: Callable[[Input], Input] = lambda sent: sent,
    ) -> Input:
        """Overlays the stored input with the submission. `default_template` is used if neither has a template.

        `unmask` replaces the masks in what is given, before its environments are merged.
        """
        sent = self._sent(given, stored)
        if not sent.template and default_template is None:
            raise InputError(Problem("no template is given", hint="Send 'template' or 'template_url'."))
        with dropping_false_line_numbers(sent):
            sent = unmask(sent)
            bundle = Bundle(sent, self.limits, default_template)
        if bundle.problems or bundle.unsupported:  # A plan reports them, together with the rest.
            return replace(sent, parameters={**self._kept(given, stored, bundle), **sent.parameters})
        return self._flattened(given, stored, bundle)

    def _sent(self, given: Submission, stored: Input) -> Input:
        files = {**stored.files, **given.files}
        for key, text in given.files.items():
            if len(text.encode()) > self.limits.max_file_bytes:
                raise InputError(self.limits.exceeded("max_file_bytes", "the file", Location(key)))
        template = stored.template
        if given.template is not None:
            template, files[TEMPLATE] = TEMPLATE, _text(given.template)
        elif given.template_url:
            template, files[TEMPLATE] = TEMPLATE, fetch_listed(given.template_url, self._hosts, self.limits)
        environments = tuple(given.environment_files)
        if given.environment and not environments:
            environments, files[ENVIRONMENT] = (ENVIRONMENT,), _text(given.environment)
        parameters = {name: plain_parameter(name, value, self.limits) for name, value in given.parameters.items()}
        return self._with_remote_templates(Input(template, files, environments, parameters))

    def _with_remote_templates(self, sent: Input) -> Input:
        """As Heat does, it fetches a type that is a URL and that the client has not sent."""
        files, seen, parser = dict(sent.files), set(), ParseCache(self.limits)
        pending = deque(self._mentions(parser, sent.template, files))
        for key in sent.environments:
            with suppress(InputError, KeyError):
                pending += parser.environment(key, files[key]).mentions()
        while pending:
            mention = pending.popleft()
            key = mention.name if mention.name in files else mention.key
            if mention.is_template and key not in seen:
                seen.add(key)
                if key not in files and is_remote(key):
                    files[key] = self._fetch(key, files)
                pending += self._mentions(parser, key, files)
        return replace(sent, files=files)

    def _mentions(self, parser: ParseCache, key: str, files: Mapping[str, str]) -> list[Mention]:
        try:
            return list(mentions(parser.template(key, files[key]).position))
        except TooLarge:
            raise
        except (InputError, KeyError):  # A plan says so, if the file is used.
            return []

    def _fetch(self, url: str, files: Mapping[str, str]) -> str:
        if sum(map(len, files.values())) > self.limits.max_request_bytes:
            raise InputError(self.limits.exceeded("max_request_bytes", "the size of all files together"))
        return fetch_listed(url, self._hosts, self.limits)

    def _flattened(self, given: Submission, stored: Input, new: Bundle) -> Input:
        """Merges the environments into one, so that repeated overlays do not make the input grow."""
        sent, merged = new.input, new
        defaults = new.environment.parameter_defaults
        if stored.environments:
            files = {**sent.files, **{key: stored.files[key] for key in stored.environments}}
            files |= {key: sent.files[key] for key in sent.environments}
            merged = Bundle(Input("", files, (*stored.environments, *sent.environments)), self.limits, new.template)
            defaults = self._bundle(stored, new).environment.parameter_defaults | defaults
        files = {key: text for key, text in sent.files.items() if key != ENVIRONMENT}
        sinks = {"event_sinks": found} if (found := _sinks(merged)) else {}
        files[_STORED_ENVIRONMENT] = _text(
            {"parameter_defaults": defaults, "resource_registry": _registry(merged), **sinks}
        )
        parameters = self._kept(given, stored, new) | {
            name: value for name, value in new.environment.parameters.items() if value is not None
        }
        return Input(sent.template, files, (_STORED_ENVIRONMENT,), parameters)

    def _kept(self, given: Submission, stored: Input, new: Bundle) -> dict[str, Any]:
        """The stored parameters that are still declared, and not cleared."""
        kept = new.template.parameters.keys() - set(given.clear_parameters)
        return {name: value for name, value in self._bundle(stored, new).environment.parameters.items() if name in kept}

    def _bundle(self, stored: Input, new: Bundle) -> Bundle:
        return Bundle(stored, self.limits, new.template)


def environment_of(bundle: Bundle, hidden: Set[str]) -> dict[str, Any]:
    """The merged environment, in the shape that Heat gives, with the mask for the values of the hidden names."""
    environment = bundle.environment
    values = {"parameters": environment.parameters, "parameter_defaults": environment.parameter_defaults}
    shown = {key: {name: MASK if name in hidden else it for name, it in of.items()} for key, of in values.items()}
    return {**shown, "resource_registry": _registry(bundle), "encrypted_param_names": [], "event_sinks": _sinks(bundle)}


def files_of(files: Mapping[str, str]) -> dict[str, str]:
    own = (TEMPLATE, _STORED_ENVIRONMENT)
    return {key: text for key, text in files.items() if key not in own and not is_notes(key)}


@contextmanager
def dropping_false_line_numbers(given: Input) -> Iterator[None]:
    """Drops the line number from a problem in a one-line file: most clients send a YAML file as one line of JSON."""

    def corrected(problem: Problem) -> Problem:
        if problem.location and "\n" not in given.files.get(problem.location.file, "\n"):
            return replace(problem, location=Location(problem.location.file))
        return problem

    try:
        yield
    except InputError as error:
        error.problems = tuple(map(corrected, error.problems))
        error.args = ("\n".join(map(str, error.problems)),)
        raise


def _registry(bundle: Bundle) -> dict[str, Any]:
    def target(entry: Entry) -> str:
        return (entry.mention and bundle.find(entry.target, entry.base)) or entry.target

    top = bundle.environment.registry.shared
    resources = {name: section.document(target) for name, section in top.sections.items()}
    return {**{name: target(entry) for name, entry in top.entries.items()}, "resources": resources}


def _sinks(bundle: Bundle) -> Any:
    return to_builtins(sinks_of(bundle.input, bundle.limits))


def _text(document: str | Mapping[str, Any]) -> str:
    return document if isinstance(document, str) else json.dumps(document, ensure_ascii=False, separators=(",", ":"))
