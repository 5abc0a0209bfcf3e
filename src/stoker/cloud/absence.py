"""Whether a 404 shows that an object is gone. A proxy that has lost its backend answers 404 too."""

import re
from collections.abc import Iterator

from stoker.cloud.errors import CloudError, NotFound
from stoker.cloud.services import service_of
from stoker.cloud.transport import Request
from stoker.model.ids import UUID_PATTERN


class NotReached(CloudError):
    """A 404 that did not come from a working service. Nothing was done, and nothing is known of the object."""

    def __init__(self, service: str, reply: NotFound) -> None:
        title = service_of(service).title
        super().__init__(f"{title} is not answering: something in front of it replies 404 ({reply})")


def names_the_object(request: Request, error: NotFound) -> bool:
    """Whether the reply names an id of the path. A proxy may quote the whole path, which does not count."""
    return error.is_json and any(re.search(f"(?<!/){it}", str(error)) for it in UUID_PATTERN.findall(request.path))


def is_in_own_words(request: Request, error: NotFound) -> bool:
    """Whether the 404 has the form of the service's own errors, and not that of a proxy's."""
    service = service_of(request.service)
    is_of_one_object = UUID_PATTERN.fullmatch(request.path.rpartition("/")[2])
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
