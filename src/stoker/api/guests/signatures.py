"""AWS's request signatures: version 2, which os-collect-config makes, and version 4, which cfn-hup makes."""

import hmac
import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from starlette.requests import Request

from stoker.model.guests import Credential

_V4 = "AWS4-HMAC-SHA256"
_AUTHORIZATION = re.compile(rf"{_V4} Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)")


class SignedRequest(NamedTuple):
    key: str
    signature: str
    expected: Callable[[Credential], Iterator[str]]


def read_signature(
    request: Request, parameters: Mapping[str, str], body: bytearray, public_url: str | None
) -> SignedRequest:
    """A proxy may have changed the host and the path, so a signature over the public URL is accepted too."""
    places = [(request.headers.get("host", ""), request.scope["path"])]
    if public_url:
        public = urlsplit(public_url)
        places.append((public.netloc, public.path + request.scope["path"]))
    if given := _AUTHORIZATION.fullmatch(request.headers.get("authorization", "")):
        key, scope, headers, signature = given.groups()
        texts = [_text_v4(request, host, path, scope, headers, body) for host, path in places]
        return SignedRequest(
            key, signature, lambda credential: (_sign_v4(credential.secret, scope, it) for it in texts)
        )
    query = _canonical({name: value for name, value in parameters.items() if name != "Signature"})
    texts = ["\n".join((request.method, host, path, query)) for host, path in places]
    key, signature = parameters.get("AWSAccessKeyId", ""), parameters.get("Signature", "")
    return SignedRequest(key, signature, lambda credential: (_sign_v2(credential.secret, it) for it in texts))


def _canonical(parameters: Mapping[str, str]) -> str:
    return "&".join(f"{quote(name, safe='')}={quote(value, safe='')}" for name, value in sorted(parameters.items()))


def _text_v4(request: Request, host: str, path: str, scope: str, signed: str, body: bytearray) -> str:
    values = {**request.headers, "host": host}
    headers = "".join(f"{name}:{values.get(name, '')}\n" for name in signed.split(";"))
    parts = (request.method, path, _canonical(request.query_params), headers, signed, sha256(body).hexdigest())
    return "\n".join((_V4, values.get("x-amz-date", ""), scope, sha256("\n".join(parts).encode()).hexdigest()))


def _sign_v2(secret: str, text: str) -> str:
    return b64encode(_mac(secret.encode(), text)).decode()


def _sign_v4(secret: str, scope: str, text: str) -> str:
    return reduce(_mac, (*scope.split("/"), text), f"AWS4{secret}".encode()).hex()


def _mac(key: bytes, text: str) -> bytes:
    return hmac.digest(key, text.encode(), "sha256")
