"""Trove."""

from stoker.sandbox.api import Api

api = Api("http://database.sandbox.invalid/v1.0/{project}")
