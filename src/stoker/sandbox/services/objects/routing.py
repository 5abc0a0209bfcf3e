"""Takes a request to the account, the container or the object that its path names."""

import hmac
from collections.abc import Callable, Mapping
from urllib.parse import unquote

from stoker.sandbox.api import Api, Kind, Response
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.services.objects import contents, holders
from stoker.sandbox.services.objects.holders import CONTAINER, OBJECT, VERSION
from stoker.sandbox.store import public

_BY_DEPTH: tuple[Mapping[str, Callable[..., Response]], ...] = (
    {"GET": holders.list_containers, "POST": holders.post_account},
    {
        "GET": holders.list_objects,
        "PUT": holders.put_container,
        "POST": holders.post_container,
        "DELETE": holders.delete_container,
    },
    {"GET": contents.get, "PUT": contents.put, "DELETE": contents.delete},
)
_PARAMETERS = {
    "format",
    "limit",
    "marker",
    "prefix",
    "versions",
    "version-id",
    "bulk-delete",
    "temp_url_sig",
    "temp_url_expires",
}
_DIGESTS = {40: "sha1", 64: "sha256", 128: "sha512"}


class _Swift(Api):
    def answer(self, call: Call, method: str) -> Response:
        """An object's name may hold slashes, which routes cannot match."""
        container, _, name = unquote(call.path).removeprefix("/").partition("/")
        names = [it for it in (container, name) if it]
        if name and not container:
            raise Refusal(412, "Bad URL")
        if unknown := call.params.keys() - _PARAMETERS:
            raise Refusal(501, f"The sandbox does not serve the parameter {min(unknown)}.")
        if "temp_url_sig" in call.params or "temp_url_expires" in call.params:
            _check_temp_url(call, method, container, name)
        if method == "POST" and "bulk-delete" in call.params and "bulk_delete" not in call.settings.lacking:
            return contents.delete_in_bulk(call)
        if not (handler := _BY_DEPTH[len(names)].get("GET" if method == "HEAD" else method)):
            raise Refusal(405, "The method is not allowed for this resource.")
        reply = contents.head(call, *names) if name and method == "HEAD" else handler(call, *names)
        return Response(200 if name else 204, None, reply.headers) if method == "HEAD" else reply


def _check_temp_url(call: Call, method: str, container: str, name: str) -> None:
    signature, expires = call.param("temp_url_sig") or "", call.param("temp_url_expires") or ""
    keys = [
        headers[header].encode("latin-1")
        for level, doc in (("account", holders.account(call)), ("container", holders.find(call, container)))
        for header in (f"x-{level}-meta-temp-url-key", f"x-{level}-meta-temp-url-key-2")
        if header in (headers := doc["headers"] if doc else {})
    ]
    valid = (
        hmac.digest(key, f"{signed}\n{expires}\n/v1/AUTH_{call.project}/{container}/{name}".encode(), digest).hex()
        for key in keys
        for signed in (("HEAD", "GET", "POST", "PUT") if method == "HEAD" else (method,))
        if (digest := _DIGESTS.get(len(signature)))
    )
    if not (name and expires.isdecimal() and float(expires) >= call.now and signature in valid):
        raise Refusal(401, "401 Unauthorized: Temp URL invalid")


api = _Swift("object-store", "/v1/AUTH_{project}", lambda refusal: {"message": str(refusal)})
api.kinds[CONTAINER] = Kind(lambda call, doc: public(doc), holders.remove)
api.kinds[OBJECT] = api.kinds[VERSION] = Kind(
    lambda call, doc: public(doc), lambda call, doc: call.store.remove(doc["id"])
)
