"""Barbican."""

from stoker.sandbox.api import Api

api = Api("http://key-manager.sandbox.invalid/v1")
