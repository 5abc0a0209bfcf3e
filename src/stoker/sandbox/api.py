"""What the services share: routes, microversions, error documents and paging."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from itertools import dropwhile, islice
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlencode

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.store import INDEXED, Doc, words

Handler = TypeVar("Handler", bound=Callable[..., Any])

FAULT_NAMES = {
    400: "badRequest",
    401: "unauthorized",
    403: "forbidden",
    404: "itemNotFound",
    405: "badMethod",
    409: "conflictingRequest",
    413: "overLimit",
    429: "overLimit",
    503: "serviceUnavailable",
}


@dataclass(frozen=True)
class Response:
    status: int
    body: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)


class Route(NamedTuple):
    pattern: list[str]
    handler: Callable[..., Any]
    status: int
    since: int


class Kind(NamedTuple):
    """How the sandbox's own commands show and delete one kind of object."""

    show: Callable[[Call, Doc], Doc]
    delete: Callable[[Call, Doc], None]
    fail: Callable[[Call, Doc], None] | None = None


def fault_document(refusal: Refusal) -> Doc:
    return {FAULT_NAMES.get(refusal.status, "computeFault"): {"code": refusal.status, "message": str(refusal)}}


def phrase(status: int) -> str:
    return next((known.phrase for known in HTTPStatus if known == status), "Error")


class Api:
    """One service, by its type in the catalog.

    `root` is the path of its endpoint, where `{project}` stands for the caller's project. `versions` holds its major
    version, and the least and greatest minor ones.
    """

    def __init__(
        self,
        service: str,
        root: str,
        error_document: Callable[[Refusal], Doc] = fault_document,
        versions: tuple[int, int, int] | None = None,
    ) -> None:
        self.service = service
        self.url = f"http://{service}.sandbox.invalid{root}"
        self.error_document = error_document
        self.versions = versions
        self.kinds: dict[str, Kind] = {}
        self.plant: Callable[[Call], None] = lambda admin: None
        """Adds what a new sandbox starts with."""
        self._routes: dict[tuple[str, int], list[Route]] = defaultdict(list)

    def route(self, method: str, path: str, status: int = 200, since: int = 0) -> Callable[[Handler], Handler]:
        """The handler gets the call and each `*` of the path. It returns a body, or a whole Response."""

        def register(handler: Handler) -> Handler:
            pattern = path.strip("/").split("/")
            routes = self._routes[method, len(pattern)]
            routes.append(Route(pattern, handler, status, since))
            routes.sort(key=lambda route: route.pattern.count("*"))
            return handler

        return register

    def minor_version(self, version: str | None) -> int:
        if self.versions is None:
            return 0
        major, least, greatest = self.versions
        if version is None or version == "latest":
            return greatest if version else least
        parts = re.fullmatch(r"([0-9]{1,6})\.([0-9]{1,6})", version)
        if not parts:
            raise Refusal(400, f"API version {version} is not of the form MAJOR.MINOR.")
        if int(parts[1]) != major or not least <= int(parts[2]) <= greatest:
            limits = f"Minimum is {major}.{least} and maximum is {major}.{greatest}."
            raise Refusal(406, f"Version {version} is not supported by the API. {limits}")
        return int(parts[2])

    def answer(self, call: Call, method: str) -> Response:
        segments = [unquote(segment) for segment in call.path.strip("/").split("/")]
        for route in self._routes.get((method, len(segments)), ()):
            pairs = list(zip(route.pattern, segments, strict=True))
            if call.version >= route.since and all(wanted in ("*", given) for wanted, given in pairs):
                reply = route.handler(call, *(given for wanted, given in pairs if wanted == "*"))
                return reply if isinstance(reply, Response) else Response(route.status, reply)
        raise Refusal(404, f"The sandbox does not serve {method} {call.path} at this version.")

    def links(self, collection: str, id_: str) -> list[Doc]:
        return [{"rel": "self", "href": f"{self.url}/{collection}/{id_}"}, self.bookmark(collection, id_)]

    def bookmark(self, collection: str, id_: str) -> Doc:
        return {"rel": "bookmark", "href": f"{self.url.rpartition('/')[0]}/{collection}/{id_}"}

    def page(self, call: Call, plural: str, shown: Iterable[Doc], keep: Iterable[str] = ()) -> Doc:
        """One page of a list, cut down to the keys in `keep` if there are any, with the link to the next."""
        items, query = next_page(call, shown)
        if wanted := set(keep):
            items = [{key: value for key, value in item.items() if key in wanted} for item in items]
        links = {f"{plural}_links": [{"rel": "next", "href": f"{self.url}{call.path}?{query}"}]} if query else {}
        return {plural: items, **links}


def next_page(call: Call, shown: Iterable[Doc]) -> tuple[list[Doc], str | None]:
    """A page, and the query for the one after it. As in the real services, every full page has a next."""
    limit = call.param("limit") or "0"
    if not limit.isdecimal():
        raise Refusal(400, f"The limit must be an integer of 0 or more, not '{limit}'.")
    size = min(int(limit) or call.settings.page_size, call.settings.page_size)
    if key := call.param("sort_key"):
        shown = sorted(shown, key=lambda item: words(item.get(key)), reverse=call.param("sort_dir") == "desc")
        if marker := call.param("marker"):
            shown = islice(dropwhile(lambda item: item["id"] != marker, shown), 1, None)
    items = list(islice(shown, size))
    return items, urlencode({**call.params, "marker": items[-1]["id"]}, doseq=True) if len(items) == size else None


def marker_position(call: Call, status: int = 404) -> int | None:
    """Where a list in order of creation goes on from."""
    marker = call.param("marker")
    if marker is None or call.param("sort_key"):
        return None
    doc = call.store.get(marker)
    if doc is None:
        raise Refusal(status, f"Marker {marker} could not be found.")
    return int(doc["_seq"])


def search(
    call: Call, kind: str, filters: Mapping[str, list[str]], *, newest: bool = False, bad_marker: int = 404
) -> Iterable[Doc]:
    """What the caller can see of a kind, narrowed by the best index among the filters. The caller applies them all."""
    indexed = [name for name in INDEXED if filters.get(name)]
    best = min(indexed, key=lambda name: call.store.breadth(kind, name, filters[name]), default="")
    after = marker_position(call, bad_marker)
    return filter(call.sees, call.store.scan(kind, best, filters.get(best, ()), after=after, newest=newest))


def matches(doc: Doc, filters: Mapping[str, list[str]]) -> bool:
    """Whether each filtered field has one of its wanted values."""
    return all(not set(wanted).isdisjoint(words(doc.get(name))) for name, wanted in filters.items())


TAG_FILTERS: dict[str, Callable[[set[str], set[str]], bool]] = {
    "tags": lambda wanted, tags: wanted <= tags,
    "tags-any": lambda wanted, tags: bool(wanted & tags),
    "not-tags": lambda wanted, tags: not wanted <= tags,
    "not-tags-any": lambda wanted, tags: not wanted & tags,
}


def tags_in(call: Call, name: str) -> list[str]:
    return [tag for value in call.params.get(name, ()) for tag in value.split(",")]


def tag_index(call: Call) -> dict[str, list[str]]:
    """Tags of which every wanted object has at least one."""
    return {"tags": tags_in(call, "tags")[:1] or tags_in(call, "tags-any")}


def matches_tags(call: Call, doc: Doc) -> bool:
    tests = ((name, test) for name, test in TAG_FILTERS.items() if name in call.params)
    return all(test(set(tags_in(call, name)), set(doc.get("tags", ()))) for name, test in tests)
