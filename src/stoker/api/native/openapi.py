"""The OpenAPI document, made from the routes' contracts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.inspect import Field, StructType, Type, multi_type_info
from msgspec.json import schema_components
from msgspec.structs import astuple

from stoker.api.native.contract import Contract
from stoker.api.native.descriptions import of_fields, of_key
from stoker.api.native.sessions import COOKIE, OWN_HEADER
from stoker.model.errors import Problem
from stoker.service.command.remote.routes import PREFIX

_ABOUT = (
    "What the stoker command does, for callers who have a Keystone token. Make a plan, send its ticket to /operations, "
    "and follow that. Within version 1, routes and keys are only added. Times are seconds since 1970."
)
_LOGINS = {
    "token": {"type": "apiKey", "in": "header", "name": "X-Auth-Token"},
    "bearer": {"type": "http", "scheme": "bearer"},
    "session": {"type": "apiKey", "in": "cookie", "name": COOKIE, "description": "For the server's own pages."},
    "page": {"type": "apiKey", "in": "header", "name": OWN_HEADER, "description": "Any value. A session needs it."},
}


class Error(Struct):
    type: str
    message: str
    problems: tuple[Problem, ...] = ()


class Refusal(Struct):
    """400 for bad input, 401, 403, 404, 409 if the stack is busy or has changed, 413, and 503 in an outage."""

    code: int
    title: str
    error: Error


def openapi(contracts: Sequence[Contract]) -> dict[str, Any]:
    kinds = [Refusal, *(kind for it in contracts for kind in (it.takes, it.gives))]
    (refusal, *schemas), components = schema_components(kinds, ref_template="#/components/schemas/{name}")
    for kind in _structs(multi_type_info(kinds), set()) - {it.takes for it in contracts}:
        described = of_fields(kind)
        for name, schema in components.get(kind.__name__, {}).get("properties", {}).items():
            schema |= {"description": described[name]} if name in described else {}
    paths: dict[str, dict[str, Any]] = defaultdict(dict)
    for contract, gives in zip(contracts, schemas[1::2], strict=True):
        route, takes = contract.route, components.pop(contract.name)
        rule = f"The policy's rule is `{route.rule}`." if route.rule else "Only the server's own pages may call it."
        paths[PREFIX + route.path][route.method.lower()] = {
            "operationId": contract.name,
            "summary": re.split(r"(?<=\.)\s", contract.description)[0],
            "description": f"{contract.description}\n\n{rule}",
            **({} if route.rule else {"security": [{"page": []}]}),
            **_request(contract, takes),
            "responses": {"200": _json("Done.", gives), "default": _json("Refused.", refusal)},
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Stoker", "version": "1", "description": _ABOUT},
        "security": [{"token": []}, {"bearer": []}, {"session": [], "page": []}],
        "paths": dict(sorted(paths.items())),
        "components": {"schemas": dict(sorted(components.items())), "securitySchemes": _LOGINS},
    }


def _structs(part: Any, seen: set[type]) -> set[type]:
    """The struct classes in msgspec's description of some types."""
    if isinstance(part, StructType):
        if part.cls in seen:
            return seen
        seen.add(part.cls)
    for it in astuple(part) if isinstance(part, Type | Field) else part if isinstance(part, tuple) else ():
        _structs(it, seen)
    return seen


def _request(contract: Contract, takes: dict[str, Any]) -> dict[str, Any]:
    parameters = [
        {"name": name, "in": "path", "required": True, **of_key(name), "schema": {"type": "string"}}
        for name in contract.in_path
    ]
    if contract.has_body:
        schema = takes | {"properties": {name: it | of_key(name) for name, it in takes["properties"].items()}}
        body = {"required": bool(takes["required"]), "content": {"application/json": {"schema": schema}}}
        return {"parameters": parameters, "requestBody": body}
    in_query = (
        {"name": name, "in": "query", "required": name in takes["required"], **of_key(name), "schema": _not_null(it)}
        for name, it in takes["properties"].items()
    )
    return {"parameters": [*parameters, *in_query]}


def _not_null(schema: dict[str, Any]) -> Any:
    """A query has no null. It leaves the key out."""
    return next((it for it in schema.get("anyOf", ()) if it != {"type": "null"}), schema)


def _json(description: str, schema: Any) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
