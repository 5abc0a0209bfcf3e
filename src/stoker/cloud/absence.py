"""Whether a 404 shows that an object is gone. A proxy that has lost its backend answers 404 too."""

import re
from collections.abc import Iterator

from stoker.cloud.errors import NotFound
from stoker.cloud.services import service_of
from stoker.cloud.transport import Request

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def names_the_object(request: Request, error: NotFound) -> bool:
    """Whether the reply names an id of the path. A proxy may quote the whole path, which does not count."""
    return error.is_json and any(re.search(f"(?<!/){it}", str(error)) for it in _ID.findall(request.path))


def is_in_own_words(request: Request, error: NotFound) -> bool:
    """Whether the service itself could have written this reply."""
    service, is_of_one_object = service_of(request.service), _ID.fullmatch(request.path.rpartition("/")[2])
    if service.names_missing_ids and request.method in ("GET", "DELETE") and is_of_one_object:
        return names_the_object(request, error)
    return error.is_json or not service.json_errors or request.method == "HEAD"


def probe_paths(request: Request) -> Iterator[str]:
    """Paths that a working service always has. For a plug-in's service, they are those above the request's own."""
    if (probe := service_of(request.service).probe) is not None:
        yield probe
        return
    path = request.path
    while path:
        yield (path := path.rpartition("/")[0])
