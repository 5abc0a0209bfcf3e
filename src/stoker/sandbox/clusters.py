"""Magnum."""

from stoker.sandbox.api import Api

api = Api("http://container-infra.sandbox.invalid/v1")
