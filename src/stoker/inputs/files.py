"""Reads a template, its environments and every file that they name."""

import base64
import json
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from stoker.model.errors import InputError, Location, Problem
from stoker.model.limits import Limits
from stoker.model.records import Input
from stoker.model.redacted import Redacted
from stoker.template.budget import Budget, Overspent, TooLarge
from stoker.template.expressions import Misuse
from stoker.template.files import Incomplete, Mention, file_key, is_base64, is_remote, mentions
from stoker.template.functions.text import parse_json
from stoker.template.notes import Notes, is_notes, set_notes
from stoker.template.parse_cache import ParseCache


class Source(Redacted, frozen=True):
    """Where a stack's input comes from. Each file is a path, or a file, http or https URL."""

    template: str | Path | None = None
    environments: Sequence[str | Path] = ()
    parameters: Mapping[str, Any] = {}
    parameter_files: Mapping[str, str | Path] = {}
    """Parameters whose values are the contents of files."""
    files: str | Path | None = None
    """A folder whose files are offered under their bare names."""


class Given(Redacted, frozen=True):
    """A source whose files have been read, so that it can be sent to a server."""

    template: str | None = None
    """The key of one of the files. Without it, the rest overlays the stored input."""
    files: Mapping[str, str] = {}
    environments: tuple[str, ...] = ()
    parameters: Mapping[str, Any] = {}
    binary: tuple[str, ...] = ()
    """The files that are not UTF-8, and so are in base64."""
    overrides: tuple[str, ...] = ()
    """The parameters that the environments set, whose stored values no longer count."""
    unreadable: Mapping[str, list[Problem]] = {}
    """By its name as it is written: why a file that another names could not be read."""

    def onto(self, stored: Input | None = None) -> Input:
        """With a template, this is the whole input."""
        if self.template is not None:
            stored = Input(self.template, {})
        elif stored is None:
            raise InputError(Problem("no template is given", hint="Name one with -t FILE."))
        kept = {name: value for name, value in stored.parameters.items() if name not in self.overrides}
        earlier = tuple(key for key in stored.environments if key not in self.environments)
        files = {**stored.files, **self.files}
        for key in self.binary:
            set_notes(key, files, Notes(binary=True))
        parts = stored.template, files, earlier + self.environments, {**kept, **self.parameters}
        return Incomplete(*parts, self.unreadable) if self.unreadable else Input(*parts)

    def check(self, limits: Limits) -> None:
        """For one that a caller has sent. Reading a source never gives one that fails this."""
        if lacking := {self.template, *self.environments, *self.binary} - {None, *self.files}:
            raise InputError(Problem(f"the input's files lack '{min(map(str, lacking))}'", hint="Send it in 'files'."))
        for key, text in self.files.items():
            if not key or is_notes(key):
                raise InputError(Problem(f"'{key}' cannot be the name of a file"))
            if (len(text) * 0.7 if key in self.binary else len(text)) > limits.max_file_bytes:
                raise InputError(limits.exceeded("max_file_bytes", key))
            if key in self.binary and not is_base64(text):
                raise InputError(Problem(f"the binary file '{key}' is not in base64"))
        if not all(self.unreadable.values()):
            raise InputError(Problem("each file in 'unreadable' needs a problem"))


def read_source(source: Source, limits: Limits, stored_template: Callable[[], str] = str) -> Given:
    """`stored_template` gives the key of the template that a source without one overlays."""
    reader, template = _Reader(limits), None if source.template is None else _given_key(source.template)
    if source.files is not None:
        reader.offer(Path(source.files))
    if template is not None:
        reader.template(template)
    environments = tuple(map(_given_key, source.environments))
    overrides = tuple(name for key in environments for name in reader.environment(key))
    reader.follow_mentions()
    parameters = {name: reader.parameter(name, value) for name, value in source.parameters.items()}
    if source.parameter_files:
        beside = template or stored_template() or f"{Path.cwd()}/"
        parameters |= {name: reader.parameter_file(path, beside) for name, path in source.parameter_files.items()}
    if reader.unreadable:
        raise InputError(*reader.unreadable, *chain(*reader.not_found.values()), *reader.other_problems)
    return Given(template, reader.files, environments, parameters, tuple(reader.binary), overrides, reader.not_found)


def given_values(source: Source, limits: Limits) -> dict[str, Any]:
    """The parameters alone, for a stack whose template comes from elsewhere."""
    if source.template is not None or source.files is not None:
        raise InputError(Problem("an import takes its files from Heat", hint="Give only the hidden parameters."))
    given = read_source(source, limits)
    values: dict[str, Any] = {}
    for key in given.environments:
        sections = ParseCache(limits).environment(key, given.files[key]).sections
        values |= {**sections["parameter_defaults"], **sections["parameters"]}
    return values | dict(given.parameters)


def read_text(name: str | Path, limits: Limits) -> tuple[str, str]:
    """The key and the text of a file that is no part of the input."""
    return (key := _given_key(name)), _Reader(limits).text(key)


def plain_parameter(name: str, value: Any, limits: Limits) -> Any:
    try:
        return parse_json(json.dumps(value), Budget(limits))
    except RecursionError:
        raise InputError(limits.exceeded("max_yaml_depth", f"the parameter '{name}'")) from None
    except (Misuse, TypeError, ValueError):
        raise InputError(Problem(f"the parameter '{name}' must be UTF-8 text or JSON data")) from None
    except Overspent as error:
        raise InputError(limits.exceeded(error.limit, f"the parameter '{name}'")) from None


def _given_key(name: str | Path) -> str:
    return file_key(str(name), f"{Path.cwd()}/")


class _Reader:
    def __init__(self, limits: Limits) -> None:
        self.files: dict[str, str] = {}
        self.binary: set[str] = set()
        self.unreadable: list[Problem] = []
        self.not_found: dict[str, list[Problem]] = {}
        """The files that other files name, and that cannot be read."""
        self.other_problems: list[Problem] = []
        """These are reported only with other errors, since they may be in a file that no resource uses."""
        self._limits = limits
        self._parser = ParseCache(limits)
        self._size = 0
        self._folder = Path()
        self._offered: set[str] = set()
        self._failed: dict[str, Problem] = {}
        self._parsed: set[str] = set()
        self._pending: deque[Mention] = deque()

    def offer(self, folder: Path) -> None:
        self._folder = folder
        try:
            self._offered = {path.name for path in folder.iterdir() if path.is_file()}
        except (OSError, ValueError) as error:
            self.unreadable.append(_cannot_read(str(folder), error, None))
        for name in sorted(self._offered):
            # One that cannot be read is reported if something names it.
            with suppress(_Unreadable):
                self._load(name, None, as_text=False)

    def text(self, key: str) -> str:
        return self._load(key, None, as_text=True)

    def template(self, key: str) -> None:
        try:
            self._parse(key, self._load(key, None, as_text=True))
        except InputError as error:
            self.unreadable += error.problems

    def environment(self, key: str) -> list[str]:
        """The names of the parameters that it sets."""
        try:
            parsed = self._parser.environment(key, self._load(key, None, as_text=True))
        except InputError as error:
            self.unreadable += error.problems
            return []
        self.other_problems += parsed.report.problems
        self._pending += parsed.mentions()
        return [name for name, value in parsed.sections["parameters"].items() if value is not None]

    def follow_mentions(self) -> None:
        while self._pending:
            mention = self._pending.popleft()
            try:
                key, text = self._load_mention(mention)
            except _Unreadable as error:
                self.not_found.setdefault(mention.name, []).extend(error.problems)
                continue
            if mention.is_template and key not in self._parsed:
                try:
                    self._parse(key, text)
                except TooLarge:
                    raise
                except InputError as error:
                    self.other_problems += error.problems

    def parameter(self, name: str, value: Any) -> Any:
        try:
            return plain_parameter(name, value, self._limits)
        except InputError as error:
            self.unreadable += error.problems
            return None

    def parameter_file(self, name: str | Path, template: str) -> str | None:
        """Heat's client looks beside the template, so that comes before the working folder."""
        beside = file_key(str(name), template)
        key = beside if not is_remote(beside) and _is_file(Path(beside)) else _given_key(name)
        try:
            return self._read(key, None).decode("utf-8-sig")
        except UnicodeDecodeError:
            self.unreadable.append(_not_text(key, None))
        except _Unreadable as error:
            self.unreadable += error.problems
        return None

    def _parse(self, key: str, text: str) -> None:
        self._parsed.add(key)
        template = self._parser.template(key, text)
        self.other_problems += template.problems
        self._pending += mentions(template.position)

    def _load_mention(self, mention: Mention) -> tuple[str, str]:
        key, location = mention.key, mention.location
        if is_remote(location.file) and not is_remote(key):
            raise _Unreadable(Problem(f"a remote file may not name the local file {key}", location, "Use a URL."))
        try:
            # A pipe or a device could block for ever, so only the user may name one.
            if not is_remote(key) and key not in self.files and _is_special(self._folder / key):
                raise _Unreadable(Problem(f"cannot read {key}: it is not a regular file", location))
            return key, self._load(key, location, as_text=mention.is_template)
        except _Unreadable:
            if mention.name not in self._offered or _is_file(self._folder / key):
                raise
        return mention.name, self._load(mention.name, location, as_text=mention.is_template)

    def _load(self, key: str, named_at: Location | None, *, as_text: bool) -> str:
        if key in self._failed:
            raise _Unreadable(replace(self._failed[key], location=named_at))
        if key not in self.files:
            try:
                self.files[key], is_binary = _decode(self._read(key, named_at))
            except _Unreadable as error:
                [self._failed[key]] = error.problems
                raise
            if is_binary:
                self.binary.add(key)
        if as_text and key in self.binary:
            raise _Unreadable(_not_text(key, named_at))
        return self.files[key]

    def _read(self, key: str, named_at: Location | None) -> bytes:
        most = self._limits.max_file_bytes
        try:
            if is_remote(key):
                from stoker.inputs.urls import fetch

                content = fetch(key, most + 1)
            else:
                with (self._folder / key).open("rb") as file:
                    content = file.read(most + 1)
        except (OSError, ValueError) as error:
            raise _Unreadable(_cannot_read(key, error, named_at)) from None
        if len(content) > most:
            raise _Unreadable(self._limits.exceeded("max_file_bytes", key, named_at))
        self._size += len(content)
        if self._size > self._limits.max_request_bytes:
            raise InputError(self._limits.exceeded("max_request_bytes", "the size of all files together", named_at))
        return content


class _Unreadable(InputError):
    """One file cannot be read. The others are still read."""


def _decode(content: bytes) -> tuple[str, bool]:
    """The text, and whether the file is binary, in which case it is in base64 as Heat's client sends it."""
    try:
        return content.decode(), False
    except UnicodeDecodeError:
        return base64.encodebytes(content).decode(), True


def _is_file(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file()
    return False


def _is_special(path: Path) -> bool:
    with suppress(OSError):
        return path.exists() and not path.is_file() and not path.is_dir()
    return False


def _not_text(key: str, named_at: Location | None) -> Problem:
    return Problem(f"cannot read {key}: it is not UTF-8 text", named_at, "Save it as UTF-8.")


def _cannot_read(key: str, error: Exception, named_at: Location | None) -> Problem:
    reason = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    hint = "A name is relative to the file that it is written in." if named_at else "Check the name."
    return Problem(f"cannot read {key}: {reason}", named_at, hint)
