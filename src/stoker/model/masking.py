"""Keeps secrets out of ids and messages that are shown."""

import json
import re
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from stoker.model.errors import Problem
from stoker.model.records import Copy
from stoker.model.values import MASK, Secret, Value, parts, parts_of_kind

_WORD_LENGTH = 4
_ID_LENGTH = 16
_QUOTED = re.compile(r"\B'(.*?)'\B", re.DOTALL)
_BASE64 = re.compile(r"[A-Za-z0-9+/]{40,}={0,2}")


def shown_id(copy: Copy) -> str | None:
    """The physical id, unless it gives a secret away, as a key pair's name does."""
    return (
        MASK if copy.secrets and (copy.external or reveals_secret(copy.id, copy.properties, copy.secrets)) else copy.id
    )


def reveals_secret(physical_id: Value, properties: Mapping[str, Value], secrets: Iterable[str]) -> bool:
    """Whether an id is a secret property, or is made of one."""
    texts = (value for value in map(properties.get, secrets) if isinstance(value, str) and isinstance(physical_id, str))
    return any(text == physical_id or (len(text) >= _ID_LENGTH and text in physical_id) for text in texts)


def scrub(message: str, secrets: list[Value]) -> str:
    """A cloud's message, which may quote the request, as one line without the secrets."""
    spellings = {form for text in _texts(secrets) for form in (text, repr(text)[1:-1], json.dumps(text)[1:-1])}
    spellings |= {" ".join(text.split()) for text in spellings if text.strip()}
    for text in sorted(spellings, key=lambda text: (-len(text), text)):
        if len(text) >= _WORD_LENGTH:
            message = message.replace(text, MASK)
        else:
            message = re.sub(rf"(?<![\w-]){re.escape(text)}(?![\w-])", MASK, message)
    if spellings:
        message = _BASE64.sub(MASK, message)  # User data travels encoded.
    return " ".join(message.split())


class Secrets:
    """The secret texts that a walk has met, for values that have lost their `Secret` wrapper."""

    def __init__(self) -> None:
        self.texts: set[str] = set()

    def learn(self, marked: Value) -> None:
        for secret in parts_of_kind(Secret, marked):
            if not (isinstance(secret.value, str) and secret.value in self.texts):
                self.texts |= _texts([secret.value])

    def words(self) -> list[str]:
        """Those that are long enough to be told from anything else."""
        return [text for text in self.texts if len(text) >= _WORD_LENGTH]

    def are_in(self, value: Value) -> bool:
        """Whether a value from the cloud has one as a key or an item. A very short one could be anything."""
        if not self.texts or isinstance(value, Secret):
            return False
        found = (text for part in parts(value) for text in (part if isinstance(part, dict) else [part]))
        return any(isinstance(text, str) and len(text) >= _WORD_LENGTH and text in self.texts for text in found)

    def masked(self, problems: Iterable[Problem]) -> list[Problem]:
        """Masks the names that problems quote, where a template has computed one from a secret.

        A hint is dropped if it would reveal one, as a list of the cloud's names may.
        """
        words = self.words()
        problems = (replace(it, hint="") if any(word in it.hint for word in words) else it for it in problems)
        masked = ((problem, _QUOTED.sub(self._mask, problem.message)) for problem in problems)
        return [it if text == it.message else Problem(text, it.location, path=it.path) for it, text in masked]

    def _mask(self, quoted: re.Match[str]) -> str:
        name = quoted[1]
        is_secret = name in self.texts or any(len(text) >= _WORD_LENGTH and text in name for text in self.texts)
        return f"'{MASK}'" if is_secret else quoted[0]


def long_texts(value: Value) -> list[str]:
    """Those in the value that are too long to be plain words."""
    return [text for text in _texts([value]) if len(text) >= _ID_LENGTH]


def _texts(secrets: list[Value]) -> set[str]:
    scalars = (part for part in parts(secrets) if isinstance(part, (str, int, float)) and not isinstance(part, bool))
    return {str(part) for part in scalars} - {""}
