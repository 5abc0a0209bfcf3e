"""The OpenAPI document is the contract of version 1, so no change to it may pass unseen."""

import json

import requests
from openapi_spec_validator import OpenAPIV31SpecValidator

from tools.write_openapi import FILE


def test_the_manual_has_the_document_that_a_server_gives(served):
    given = requests.get(f"{served.url}/stoker/v1/openapi.json", timeout=60).json()

    is_current = given == json.loads(FILE.read_text())
    assert is_current, "Run `python -m tools.write_openapi`, and see that its diff renames and removes nothing."


def test_it_is_valid_and_says_what_each_route_does():
    document = json.loads(FILE.read_text())

    OpenAPIV31SpecValidator(document).validate()
    assert [path for path, methods in document["paths"].items() for it in methods.values() if not it["summary"]] == []
