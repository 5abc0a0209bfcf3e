"""Zun."""

from stoker.sandbox.api import Api

api = Api("http://container.sandbox.invalid/v1")
