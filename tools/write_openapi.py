"""Writes docs/reference/openapi.json from the routes of Stoker's own API."""

import json
from pathlib import Path

from stoker.api.native.openapi import openapi
from stoker.api.native.routes import contracts

FILE = Path(__file__).parents[1] / "docs/reference/openapi.json"

if __name__ == "__main__":
    FILE.write_text(json.dumps(openapi(contracts()), indent=1) + "\n")
