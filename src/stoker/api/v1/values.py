"""Takes typed values from a query or a body. No message quotes a value, which may be secret."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from starlette.datastructures import QueryParams

from stoker.api.replies import bad_request, quoted
from stoker.template.position import kind_of

_WHOLE_NUMBER = re.compile(r"[0-9]{1,20}")
_LARGEST = 2**31 - 1
_LONGEST_TAG = 80
_KINDS: dict[type, str] = {str: "a string", dict: "a map", list: "a list"}


class Values:
    """Null counts as not given. Numbers and booleans may come as text."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = given

    def get(self, key: str, *kinds: type) -> Any:
        value = self._given.get(key)
        if value is not None and not isinstance(value, kinds):
            raise bad_request(f"{key} must be {' or '.join(_KINDS[kind] for kind in kinds)}, not {kind_of(value)}")
        return value

    def text(self, key: str) -> str | None:
        text: str | None = self.get(key, str)
        return text

    def texts(self, key: str) -> list[str]:
        texts = self.get(key, list) or []
        if not all(isinstance(text, str) for text in texts):
            raise bad_request(f"{key} must be a list of strings")
        return texts

    def flag(self, key: str) -> bool | None:
        if (value := self._given.get(key)) is None:
            return None
        if (text := str(value).lower()) not in ("true", "false"):
            raise bad_request(f"{key} must be true or false")
        return text == "true"

    def number(self, key: str) -> int | None:
        if (value := self._given.get(key)) is None:
            return None
        if not _WHOLE_NUMBER.fullmatch(str(value)):
            raise bad_request(f"{key} must be a whole number, 0 or more, of at most 20 digits")
        return min(int(value), _LARGEST)

    def choice(self, key: str, choices: Sequence[str], kind: str = "HTTPBadRequest") -> str | None:
        if (text := self.text(key)) is None:
            return None
        if found := next((choice for choice in choices if choice.lower() == text.lower()), None):
            return found
        raise bad_request(f"{key} must be one of: {', '.join(choices)}", kind)

    def tags(self, key: str) -> list[str] | None:
        if (given := self.get(key, str, list)) is None:
            return None
        tags = given.split(",") if isinstance(given, str) else self.texts(key)
        for tag in tags:
            if len(tag) > _LONGEST_TAG or "," in tag:
                raise bad_request(f"the tag {quoted(tag)} must have at most {_LONGEST_TAG} characters, and no comma")
        return [tag for tag in dict.fromkeys(tags) if tag]

    def refuse_all_but(self, allowed: Sequence[str], subject: str) -> None:
        for key in self._given:
            if key not in allowed:
                raise bad_request(f"unknown {subject} {quoted(key)}. Choose from: {', '.join(allowed)}.")


class Query(Values):
    """An empty value counts as not given."""

    def __init__(self, parameters: QueryParams) -> None:
        super().__init__({key: value or None for key, value in parameters.items()})
        self._parameters = parameters

    def each(self, key: str) -> list[str]:
        """The values of a key that may be repeated."""
        return [value for value in self._parameters.getlist(key) if value]
