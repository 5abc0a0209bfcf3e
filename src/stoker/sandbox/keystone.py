"""Keystone."""

from stoker.sandbox.api import Api

api = Api("http://identity.sandbox.invalid/v3")
