"""The OpenAPI document, made from the routes' contracts."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.json import schema_components

from stoker.api.native.contract import Contract
from stoker.model.errors import Problem
from stoker.service.command.remote.routes import PREFIX

_ABOUT = (
    "What the stoker command does, for callers who have a Keystone token. Make a plan, send its ticket to /operations, "
    "and follow that. Within version 1, routes and keys are only added. Times are seconds since 1970."
)
_IN_PATH = {"stack": "Its name in the caller's project, or its id.", "operation": "Its id."}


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
    paths: dict[str, dict[str, Any]] = defaultdict(dict)
    for contract, gives in zip(contracts, schemas[1::2], strict=True):
        route, takes = contract.route, components.pop(contract.name)
        paths[PREFIX + route.path][route.method.lower()] = {
            "operationId": contract.name,
            "description": f"{contract.description}\n\nThe policy's rule is `{route.rule}`.".strip(),
            **_request(contract, takes),
            "responses": {"200": _json("Done.", gives), "default": _json("Refused.", refusal)},
        }
    token = {"type": "apiKey", "in": "header", "name": "X-Auth-Token"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Stoker", "version": "1", "description": _ABOUT},
        "security": [{"token": []}, {"bearer": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": token, "bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _request(contract: Contract, takes: dict[str, Any]) -> dict[str, Any]:
    parameters = [
        {"name": name, "in": "path", "required": True, "description": _IN_PATH[name], "schema": {"type": "string"}}
        for name in contract.in_path
    ]
    if contract.has_body:
        body = {"required": bool(takes["required"]), "content": {"application/json": {"schema": takes}}}
        return {"parameters": parameters, "requestBody": body}
    in_query = (
        {"name": name, "in": "query", "required": name in takes["required"], "schema": schema}
        for name, schema in takes["properties"].items()
    )
    return {"parameters": [*parameters, *in_query]}


def _json(description: str, schema: Any) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
