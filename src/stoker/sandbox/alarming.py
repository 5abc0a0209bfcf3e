"""Aodh."""

from stoker.sandbox.api import Api

api = Api("http://alarming.sandbox.invalid/v2")
