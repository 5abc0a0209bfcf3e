"""Finds test files, and runs each of their tests on a new sandbox."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from stoker.model.errors import InputError, Location, OperationFailed, Problem
from stoker.service.common.plan import Plan
from stoker.service.common.settings import configured_limits
from stoker.template.files import is_remote
from stoker.testing.expectations import mismatch, mismatches
from stoker.testing.file import Step, TestFile, as_typed, read_test_file
from stoker.testing.stack import SandboxStack, Unmet

_PATTERNS = ("*.test.yaml", "*.test.yml")


class Result(Struct, frozen=True):
    file: str
    name: str
    message: str
    """Why it failed. Empty if it passed."""
    seconds: float

    @property
    def passed(self) -> bool:
        return not self.message


def run_tests(paths: Iterable[str | Path] = (".",)) -> Iterator[Result]:
    """A path is a test file, or a folder to search. Raises `InputError` before any test runs if a file is faulty."""
    files: dict[str, TestFile] = {}
    problems: list[Problem] = []
    for path in dict.fromkeys(file for it in paths for file in _test_files(Path(it))):
        try:
            files[str(path)] = read_test_file(path, configured_limits())
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return (_run_test(path, file, name) for path, file in files.items() for name in file.tests)


def _test_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = (file for pattern in _PATTERNS for file in path.rglob(pattern))
    if files := sorted(it for it in found if not any(part.startswith(".") for part in it.relative_to(path).parts)):
        return files
    raise InputError(Problem("this folder has no test file", Location(str(path)), "Name each like web.test.yaml."))


def _run_test(path: str, file: TestFile, name: str) -> Result:
    began, message, cloud = time.monotonic(), "", file.get("cloud")
    try:
        stack = SandboxStack(file.folder / cloud if isinstance(cloud, str) else cloud)
    except InputError as error:
        return Result(path, name, f"{file.top.at('cloud').location}: {error}", time.monotonic() - began)
    with stack:
        if not (message := next(filter(None, (_run_step(file, it, stack) for it in file.tests[name])), "")):
            stack.guests = file.get("guests") or {}
            try:
                stack.destroy()
            except (InputError, OperationFailed, Unmet) as error:
                message = f"{file.top.at('tests', name).location}: after the last step: {error}"
    return Result(path, name, message, time.monotonic() - began)


def _run_step(file: TestFile, step: Step, stack: SandboxStack) -> str:
    """Returns why it failed."""
    expected, expect, plan = step.get("expect") or {}, step.position.at("expect"), None
    stack.guests = {**(step.get("guests") or {})}
    for path, answer in (file.get("guests") or {}).items():
        stack.guests.setdefault(path, answer)
    try:
        plan = _act(file, step, stack)
    except Unmet as error:
        return f"{step.position.location}: {error}"
    except (InputError, OperationFailed) as error:
        key, outcome = ("refused", "was refused") if isinstance(error, InputError) else ("fails", "failed")
        if key not in expected:
            return f"{step.position.location}: the {step.action} {outcome}\n  " + str(error).replace("\n", "\n  ")
        if expected[key] not in str(error):
            return mismatch(expect.at(key), f"it {outcome} with other words", expected[key], str(error))
    else:
        for key in expected.keys() & {"refused", "fails"}:
            return mismatch(expect.at(key), f"the {step.action} completed", f"{key}: {expected[key]}", "no error")
    try:
        return "\n".join(mismatches(expect, plan, stack)) if expected else ""
    except InputError as error:
        return f"{expect.location}: {error}"


def _act(file: TestFile, step: Step, stack: SandboxStack) -> Plan | None:
    given = step.argument
    if step.action == "heal":
        return stack.heal([given] if isinstance(given, str) else given or ())
    if step.action == "scale":
        return stack.scale(*next(iter(given.items())))
    if step.action != "apply":
        getattr(stack, step.action)(given)
        return None
    given = as_typed(step.position.at("apply")) if given else {}
    environments = [_beside(file, it) for it in step.get("environments") or ()]
    if stack.stoker.stacks() and not step.get("template"):
        return stack.apply(None, given, environments=environments)
    template = _beside(file, step.get("template") or file.get("template"))
    shared = [_beside(file, it) for it in file.get("environments") or ()]
    return stack.apply(template, file.parameters | given, environments=shared + environments)


def _beside(file: TestFile, name: str) -> str | Path:
    return name if is_remote(name) else file.folder / name
