"""Parses the files of one input, and holds them to the limits together."""

from collections.abc import Callable
from typing import TypeVar

from stoker.model.errors import Location
from stoker.model.limits import Limits
from stoker.template.budget import Budget, Overspent, TooLarge, Unparsed
from stoker.template.environment import EnvironmentFile, parse_environment
from stoker.template.parser import parse_template
from stoker.template.template import Template

T = TypeVar("T", Template, EnvironmentFile)


class ParseCache:
    """Reaching a limit takes time, so once one file has done that, no other is parsed."""

    def __init__(self, limits: Limits) -> None:
        self._budget = Budget(limits)
        self._templates: dict[tuple[str, str], Template] = {}

    def template(self, key: str, text: str) -> Template:
        if (key, text) not in self._templates:
            self._templates[key, text] = self._paid(parse_template, key, text)
        return self._templates[key, text]

    def environment(self, key: str, text: str) -> EnvironmentFile:
        return self._paid(parse_environment, key, text)

    def _paid(self, parse: Callable[[str, str, Limits], T], key: str, text: str) -> T:
        budget = self._budget
        if budget.refusal:
            raise TooLarge(*budget.refusal)
        try:
            try:
                parsed = parse(key, text, budget.limits)
            except Unparsed as error:
                budget.spend(*error.expanded)
                raise
            budget.spend(*parsed.expanded)
            return parsed
        except Overspent as error:
            budget.refusal = (budget.limits.exceeded(error.limit, "what the files expand to together", Location(key)),)
        except TooLarge as error:
            budget.refusal = error.problems
        raise TooLarge(*budget.refusal)
