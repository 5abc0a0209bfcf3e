"""Barbican: secrets, the containers that group them, and orders for new keys."""

import base64
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from stoker.sandbox.api import Api, Response, matches, phrase
from stoker.sandbox.call import Call, step
from stoker.sandbox.errors import Refusal, not_copied, not_found
from stoker.sandbox.fields import TEXT, Field, integer, list_of, nullable, one_of, record, text
from stoker.sandbox.store import Doc
from stoker.sandbox.table import Life, Table

_LARGEST_PAYLOAD = 20_000
_BINARY = "application/octet-stream"
_CIPHERS = ("aes", "des", "3des", "hmacsha1", "hmacsha256", "hmacsha384", "hmacsha512")
_SPEC = {
    "name": Field(nullable(TEXT), None),
    "algorithm": Field(TEXT, None),
    "bit_length": Field(integer(1, 32767), None),
    "mode": Field(TEXT, None),
    "expiration": Field(TEXT, None),
}
_CONTENT_TYPE = Field(one_of("text/plain", _BINARY, "application/pkcs8"))
_MEMBERS = {  # Those that a container must have, and those that it may.
    "rsa": ({"public_key", "private_key"}, {"private_key_passphrase"}),
    "certificate": ({"certificate"}, {"private_key", "private_key_passphrase", "intermediates"}),
}


def _error_document(refusal: Refusal) -> Doc:
    return {"code": refusal.status, "title": phrase(refusal.status), "description": str(refusal)}


api = Api("key-manager", "/v1", _error_document)


def _expiry(call: Call, given: str | None) -> str | None:
    """In UTC, and without a zone."""
    if not given:
        return None
    try:
        moment = datetime.fromisoformat(given.strip())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise Refusal(400, "The expiration is not an ISO 8601 time.") from None
    if moment.timestamp() <= call.now:
        raise Refusal(400, "The expiration is in the past.")
    return moment.replace(tzinfo=None).isoformat()


class Addressed(Table):
    """Its objects are known by their URLs, and never change. One from another cloud keeps its URL, in `_address`."""

    def __post_init__(self) -> None:
        self.id, self.owner, self.update_method = f"{self.path[1:-1]}_ref", "", ""
        super().__post_init__()

    def address(self, id_: str) -> str:
        return f"{api.url}{self.path}/{id_}"

    def on_list(self, call: Call, *parents: str) -> Any:
        limit, offset = (call.param(name) or "" for name in ("limit", "offset"))
        size = min(max(int(limit), 1) if limit.isdecimal() else 10, 100, call.settings.page_size)
        start = int(offset) if offset.isdecimal() else 0
        filters = {"name": call.params["name"]} if "name" in call.params and "name" in self.fields else {}
        found = [doc for doc in call.store.scan(self.kind) if self._is_there(call, doc) and matches(doc, filters)]
        own = [doc for doc in found if doc["_project"] == call.project]
        query = urlencode({**filters, "limit": size, "offset": start + size}, doseq=True)
        more = {"next": f"{api.url}{self.path}?{query}"} if start + size < len(own) else {}
        return {self.plural: [self.show(call, doc) for doc in own[start : start + size]], "total": len(own), **more}

    def on_create(self, call: Call, *parents: str) -> Any:
        return {self.id: self.address(self.create(call, call.body)["id"])}

    def create(self, call: Call, given: Any, **fixed: Any) -> Doc:
        made = {"status": "ACTIVE", "created": call.stamp(""), "updated": call.stamp(""), "creator_id": call.project}
        return super().create(call, given, **made, **fixed)

    def get(self, call: Call, *ids: str) -> Doc:
        doc = super().get(call, *ids)
        if not self._is_there(call, doc):
            raise not_found(self.kind, doc["id"])
        return doc

    def show(self, call: Call, doc: Doc) -> Doc:
        return {**super().show(call, doc), self.id: doc.get("_address") or self.address(doc["id"])}

    def _is_there(self, call: Call, doc: Doc) -> bool:
        return not doc.get("expiration") or bool(doc["expiration"] > call.stamp(""))


class Secrets(Addressed):
    def creating(self, call: Call, doc: Doc) -> None:
        doc |= {"name": doc["name"] and doc["name"].strip(), "expiration": _expiry(call, doc["expiration"])}
        payload, kind, encoding = (doc.pop(f"payload{it}", None) for it in ("", "_content_type", "_content_encoding"))
        if payload is None and kind is None:
            return
        if not (payload and payload.strip() and kind) or (kind == "text/plain") == bool(encoding):
            raise Refusal(400, "A payload needs its content type, and an encoding unless it is plain text.")
        if len(payload.encode()) > _LARGEST_PAYLOAD:
            raise Refusal(413, f"A payload has at most {_LARGEST_PAYLOAD} bytes.")
        try:
            content = base64.b64decode(payload) if encoding else payload.strip().encode()
        except ValueError:
            raise Refusal(400, "The payload is not base64.") from None
        doc |= {"_content": content.hex(), "content_types": {"default": kind}}


class Containers(Addressed):
    def creating(self, call: Call, doc: Doc) -> None:
        names, refs = ({member[key] for member in doc["secret_refs"]} for key in ("name", "secret_ref"))
        if not len(names) == len(refs) == len(doc["secret_refs"]):
            raise Refusal(400, "A container takes each name and each secret once.")
        needed, optional = _MEMBERS.get(doc["type"], (set(), names))
        if names and not needed <= names <= needed | optional:
            raise Refusal(400, f"It must have {sorted(needed)}, and may have only {sorted(optional)} besides.")
        for ref in refs:
            if not ref.startswith(api.url) and ref != (call.store.get(id_in(ref)) or {}).get("_address"):
                raise Refusal(400, f"The secret {ref} is not of this service.")
            SECRETS.get(call, id_in(ref))

    def show(self, call: Call, doc: Doc) -> Doc:
        left = [member for member in doc["secret_refs"] if call.store.get(id_in(member["secret_ref"]))]
        return {**super().show(call, doc), "secret_refs": left}


class Orders(Addressed):
    def creating(self, call: Call, doc: Doc) -> None:
        _expiry(call, doc["meta"].get("expiration"))
        if doc["meta"]["bit_length"] % 8:
            raise Refusal(400, "The bit_length must be a multiple of 8.")
        doc["status"] = "PENDING"
        call.later(doc, "PENDING", fill_order)


@step
def fill_order(call: Call, doc: Doc) -> None:
    meta = doc["meta"]
    algorithm, bits = meta["algorithm"].lower(), meta["bit_length"]
    spec = {name: meta[name] for name in _SPEC if name in meta and name != "expiration"}
    expiration = meta.get("expiration")

    def keep(secret_type: str, content: bytes) -> str:
        payload = {"payload": base64.b64encode(content).decode(), "payload_content_encoding": "base64"}
        given = {**spec, **payload, "secret_type": secret_type, "payload_content_type": _BINARY}
        return SECRETS.address(SECRETS.create(call, given, expiration=expiration)["id"])

    try:
        if call.doomed:
            raise Refusal(500, call.doomed)
        halves = 2 if meta.get("mode", "").lower() == "xts" else 1
        if doc["type"] == "key" and algorithm in _CIPHERS and bits / halves in (64, 128, 192, 256):
            made = {"secret_ref": keep("symmetric", call.random(bits // 8))}
        elif doc["type"] == "asymmetric" and algorithm == "rsa" and bits in (1024, 2048, 4096):
            parts = _key_pair(bits, meta.get("passphrase", "").encode())
            members = [{"name": name, "secret_ref": keep(kind, content)} for name, kind, content in parts]
            container = CONTAINERS.create(call, {"name": meta.get("name"), "type": "rsa", "secret_refs": members})
            made = {"container_ref": CONTAINERS.address(container["id"])}
        else:
            raise Refusal(400, f"No plugin generates such a key: {algorithm} of {bits} bits.")
        call.store.save({**doc, **made, "status": "ACTIVE"})
    except Refusal as refusal:
        failure = {"error_status_code": str(refusal.status), "error_reason": str(refusal)}
        call.store.save({**doc, **failure, "status": "ERROR"})


def _key_pair(bits: int, passphrase: bytes) -> list[tuple[str, str, bytes]]:
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, bits)
    lock = forms.BestAvailableEncryption(passphrase) if passphrase else forms.NoEncryption()
    private = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, lock)
    public = key.public_key().public_bytes(forms.Encoding.PEM, forms.PublicFormat.SubjectPublicKeyInfo)
    phrase = [("private_key_passphrase", "passphrase", passphrase)] if passphrase else []
    return [("private_key", "private", private), ("public_key", "public", public), *phrase]


def id_in(ref: str) -> str:
    return ref.rstrip("/").rpartition("/")[2]


@api.route("GET", "/secrets/*/payload")
def read_payload(call: Call, id_: str) -> Response:
    """Bytes that are no text do not survive, since a reply is text."""
    secret, wanted = SECRETS.get(call, id_), call.headers.get("accept", _BINARY)
    if "_address" in secret:
        raise not_copied(f"the payload of the secret {id_}")
    if "_content" not in secret:
        raise Refusal(404, "The secret has no payload.")
    if wanted not in (_BINARY, secret["content_types"]["default"]):
        raise Refusal(406, f"The payload cannot be given as {wanted}.")
    return Response(200, bytes.fromhex(secret["_content"]).decode(errors="replace"), {"Content-Type": wanted})


SECRETS = Secrets(
    api,
    "secret",
    "/secrets",
    {
        **_SPEC,
        "secret_type": Field(one_of("symmetric", "public", "private", "passphrase", "certificate", "opaque"), "opaque"),
        "payload": Field(text(2**31)),
        "payload_content_type": _CONTENT_TYPE,
        "payload_content_encoding": Field(one_of("base64")),
    },
)
_MEMBER = record(name=Field(nullable(TEXT), None), secret_ref=Field(text(255, 1), required=True))
CONTAINERS = Containers(
    api,
    "secret_container",
    "/containers",
    {
        "name": _SPEC["name"],
        "type": Field(one_of("generic", *_MEMBERS), required=True),
        "secret_refs": Field(list_of(_MEMBER), []),
    },
    {"consumers": []},
)
_META = record(
    **{name: Field(it.check, required=name in ("algorithm", "bit_length")) for name, it in _SPEC.items()},
    payload_content_type=_CONTENT_TYPE,
    passphrase=Field(TEXT),
)
ORDERS = Orders(
    api,
    "secret_order",
    "/orders",
    {"type": Field(one_of("key", "asymmetric"), required=True), "meta": Field(_META, required=True)},
    statuses=(202, 200, 204),
    life=Life(ready="ACTIVE", reason="error_reason", busy=None),
)
