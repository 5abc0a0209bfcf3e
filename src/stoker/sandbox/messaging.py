"""Zaqar."""

from stoker.sandbox.api import Api

api = Api("http://messaging.sandbox.invalid/v2")
