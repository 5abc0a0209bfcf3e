"""One authenticated request, as a handler sees it."""

import re
from typing import Any
from urllib.parse import quote, urlencode

from starlette.requests import Request

from stoker.api.bodies import parse_body
from stoker.api.frontend import ServerFrontend
from stoker.api.replies import bad_request
from stoker.api.v1.values import Query, Values
from stoker.model.callers import Caller
from stoker.model.lazy import lazy
from stoker.service.common.views import Address
from stoker.service.server.stack import ServedStack
from stoker.template.position import kind_of

NO_ID = "None"
"""How Heat spells the id of a stack that only a preview has."""
_PLAIN = re.compile(r"[A-Za-z0-9_.~-]*")


class Call:
    def __init__(self, frontend: ServerFrontend, request: Request, caller: Caller, body: bytearray) -> None:
        self.frontend = frontend
        self.stack_server = frontend.stack_server
        self.caller = caller
        self.method = request.method
        self.route: str = request.scope["route"].path
        self.path: dict[str, str] = request.path_params
        self._request = request
        self._body = body
        self._base = frontend.url(request)
        self._urls: dict[Address, str] = {}

    @lazy
    def query(self) -> Query:
        return Query(self._request.query_params)

    @lazy
    def document(self) -> Any:
        """The body, or None if there is none."""
        return parse_body(self._body, self.stack_server.limits)

    @lazy
    def body(self) -> Values:
        if not isinstance(self.document, dict):
            raise bad_request(
                f"the body must be a JSON object, not {kind_of(self.document) if self._body else 'empty'}"
            )
        return Values(self.document)

    @lazy
    def stack(self) -> ServedStack:
        """The stack that the URL names."""
        return self.stack_server.open(self.caller, self.path["id"], name=self.path["name"])

    def require(self, rule: str) -> None:
        self.stack_server.policy.require(self.caller, rule)

    def project(self, stack: Address) -> str:
        """The project in a link. On the sandbox any name means its one project, so the URL's own is repeated."""
        return self.path["project"] if self.stack_server.is_sandbox else stack.project

    def url(self, stack: Address, *rest: str) -> str:
        if stack not in self._urls:
            self._urls[stack] = self._base + _path("v1", self.project(stack), "stacks", stack.name, stack.id or NO_ID)
        return self._urls[stack] + _path(*rest)

    def link(self, relation: str, stack: Address, *rest: str) -> dict[str, str]:
        return {"href": self.url(stack, *rest), "rel": relation}

    def with_query(self, url: str, **changes: str) -> str:
        kept = [(key, value) for key, value in self._request.query_params.multi_items() if key not in changes]
        return f"{url}?{query}" if (query := urlencode([*kept, *changes.items()])) else url

    @property
    def own_url(self) -> str:
        """Without the query."""
        return self._base + quote(self._request.scope["path"])


def _path(*segments: str) -> str:
    """A list has a link for each resource, and few names need quoting."""
    is_plain = _PLAIN.fullmatch("".join(segments))
    return "/".join(("", *(segments if is_plain else (quote(it, safe="") for it in segments))))
