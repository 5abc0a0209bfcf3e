"""Key pairs, which belong to a user and go by name."""

import base64
import hashlib
import textwrap

from stoker.sandbox.api import Kind, Response
from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal, not_found
from stoker.sandbox.fields import TEXT, Field, envelope, one_of, parse, text
from stoker.sandbox.services.compute.service import api
from stoker.sandbox.store import Doc

FIELDS = {
    "name": Field(text(least=1, pattern=r"[a-zA-Z0-9 _@.-]+", what="a safe name"), required=True),
    "public_key": Field(text(65535)),
    "type": Field(one_of("ssh", "x509"), since=2),
    "user_id": Field(TEXT, since=10),
}
PARTS_OF_KEY = {"ssh-rsa": 3, "ssh-dss": 5, "ssh-ed25519": 2, **{f"ecdsa-sha2-nistp{n}": 3 for n in (256, 384, 521)}}


def find_keypair(call: Call, name: str, status: int = 404) -> Doc:
    keypair = call.store.first("keypair", "_keys", f"{_user_in_query(call)} {name}")
    if keypair is None:
        raise not_found("keypair", name, status)
    return keypair


def _user(call: Call, named: str | None) -> str:
    if named not in (None, call.user):
        call.require_admin("os-keypairs for another user")
    return named or call.user


def _user_in_query(call: Call) -> str:
    """Before 2.10 Nova passes over the parameter."""
    return _user(call, call.param("user_id") if call.version >= 10 else None)


def _show(call: Call, keypair: Doc, *more: str) -> Doc:
    keys = ("name", "public_key", "fingerprint", *more, *(["type"] if call.version >= 2 else []))
    return {key: keypair[key] for key in keys}


def _pem(label: str, data: bytes) -> str:
    lines = textwrap.wrap(base64.b64encode(data).decode(), 64)
    return "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----", ""])


def _generate(call: Call, key_type: str) -> tuple[str, str]:
    """Text in the shape of a public and a private key. No guest runs, so nothing will ever log in with them."""
    private = _pem("RSA PRIVATE KEY", call.random(1190))
    if key_type == "x509":
        return _pem("CERTIFICATE", call.random(700)), private
    parts = (b"ssh-rsa", b"\x01\x00\x01", b"\x00\xc1" + call.random(254) + b"\x01")
    blob = b"".join(len(part).to_bytes(4) + part for part in parts)
    return f"ssh-rsa {base64.b64encode(blob).decode()} Generated-by-Nova", private


def _fingerprint(public_key: str, key_type: str) -> str:
    if key_type == "x509" and "-----BEGIN CERTIFICATE-----" in public_key:
        return hashlib.sha1(public_key.encode(), usedforsecurity=False).digest().hex(":")
    try:
        algorithm, encoded, *_ = public_key.split()
        blob = base64.b64decode(encoded)
    except ValueError:
        algorithm, blob = "", b""
    parts, position = [], 0
    while position < len(blob):
        start = position + 4
        position = start + int.from_bytes(blob[position:start])
        parts.append(blob[start:position])
    whole = position == len(blob) and len(parts) == PARTS_OF_KEY.get(algorithm)
    if key_type != "ssh" or not whole or parts[0] != algorithm.encode():
        raise Refusal(400, "Keypair data is invalid: failed to generate fingerprint")
    return hashlib.md5(blob, usedforsecurity=False).digest().hex(":")


@api.route("POST", "/os-keypairs")
def create_keypair(call: Call) -> Response:
    values = {"type": "ssh"} | parse(call, envelope(call, "keypair"), FIELDS)
    name, user = values["name"], _user(call, values.get("user_id"))
    if call.version < 92 and set(name) & set("@."):
        raise Refusal(400, "Keypair data is invalid: the name contains unsafe characters")
    secret = {}
    if "public_key" not in values:
        if call.version >= 92:
            raise Refusal(400, "Required attribute 'public_key' is missing")
        values["public_key"], secret["private_key"] = _generate(call, values["type"])
    values["fingerprint"] = _fingerprint(values["public_key"], values["type"])
    if call.store.first("keypair", "_keys", f"{user} {name}"):
        raise Refusal(409, f"Key pair '{name}' already exists.")
    if call.quota("keypair") >= 0:
        call.check_quota("keypair", used=len(list(call.store.find("keypair", "_keys", user))))
    keypair = values | {"id": call.new_id(), "user_id": user, "created_at": call.stamp(".000000")}
    call.store.save(keypair | {"_kind": "keypair", "_project": call.project, "_keys": [user, f"{user} {name}"]})
    return Response(201 if call.version >= 2 else 200, {"keypair": _show(call, keypair, "user_id") | secret})


@api.route("GET", "/os-keypairs")
def list_keypairs(call: Call) -> Doc:
    found = call.store.find("keypair", "_keys", _user_in_query(call))
    return {"keypairs": [{"keypair": _show(call, each)} for each in sorted(found, key=lambda each: each["name"])]}


@api.route("GET", "/os-keypairs/*")
def show_keypair(call: Call, name: str) -> Doc:
    keypair = find_keypair(call, name)
    history = {"id": keypair["_seq"], "deleted": False, "deleted_at": None, "updated_at": None}
    return {"keypair": _show(call, keypair, "user_id", "created_at") | history}


@api.route("DELETE", "/os-keypairs/*")
def delete_keypair(call: Call, name: str) -> Response:
    call.store.remove(find_keypair(call, name)["id"])
    return Response(204 if call.version >= 2 else 202)


api.kinds["keypair"] = Kind(
    lambda call, keypair: _show(call, keypair, "user_id"), lambda call, keypair: call.store.remove(keypair["id"])
)
