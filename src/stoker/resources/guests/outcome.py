"""What a guest's answer to a deployment means."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from stoker.model.errors import InputError, Problem
from stoker.model.guest_urls import without_credentials
from stoker.model.guests import Deployment
from stoker.model.limits import Limits
from stoker.model.records import Progress
from stoker.model.values import MASK, parts
from stoker.resources.guests.swift_uploads import Upload

STDOUT, STDERR, STATUS_CODE = STANDARD_OUTPUTS = ("deploy_stdout", "deploy_stderr", "deploy_status_code")

_EXITED = f"{STATUS_CODE} : Deployment exited with non-zero status code: "
_LAST_LINES = 10
_LONGEST_QUOTE = 1000
_WORD_LENGTH = 4


def with_outcome(deployment: Deployment, outputs: Iterable[Mapping[str, Any]], body: Any) -> Deployment:
    """An empty answer succeeds. Raises `InputError`."""
    if not isinstance(body, dict | None):
        raise InputError(Problem("the signal is not valid: it must be a JSON object"))
    answer = body or {}
    given = [output for output in outputs if output["name"] in answer]
    faults = [f"{output['name']} : {answer[output['name']]}" for output in given if output.get("error_output")]
    if (code := answer.get(STATUS_CODE)) and str(code) != "0":
        faults.insert(0, f"{_EXITED}{code}")
    names = (*(output["name"] for output in given), *STANDARD_OUTPUTS)
    return replace(
        deployment,
        progress=Progress.FAILED if faults else Progress.COMPLETE,
        reason=without_credentials(", ".join(faults)) or "Outputs received",
        output_values={**(deployment.output_values or {}), **{name: answer.get(name) for name in names}},
    )


def with_upload(
    deployment: Deployment, outputs: Iterable[Mapping[str, Any]], upload: Upload, limits: Limits
) -> Deployment:
    """Swift has already accepted the upload, so an invalid one cannot be refused, and fails the deployment."""
    try:
        return with_outcome(deployment, outputs, upload.parsed(limits))
    except InputError as error:
        return replace(deployment, progress=Progress.FAILED, reason=error.problems[0].message)


def failure_of(deployment: Deployment, secrets: list[Any]) -> str:
    """Why it failed, in one line of bounded length."""
    hidden = "\n".join(str(part) for part in parts(secrets) if isinstance(part, str | int | float))
    exited = _EXITED if deployment.reason.startswith(_EXITED) else ""
    reason = exited + _quoted(deployment.reason.removeprefix(exited)[:_LONGEST_QUOTE], hidden)
    stderr = without_credentials(str((deployment.output_values or {}).get(STDERR) or "")).strip()[-_LONGEST_QUOTE:]
    lines = [_quoted(line, hidden) for line in stderr.splitlines()[-_LAST_LINES:] if line.strip()]
    return f"Deployment to server failed: {reason}" + (f"; stderr ends: {' | '.join(lines)}" if lines else "")


def _quoted(text: str, hidden: str) -> str:
    """Masks word by word, since a script prints parts of a secret, and nothing says which part of a body is one."""

    def tells(word: str) -> bool:
        return any(len(piece) >= _WORD_LENGTH and piece in hidden for piece in (word, *re.findall(r"\w+", word)))

    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(MASK if tells(word) else word for word in printable.split())
