"""Designate."""

from stoker.sandbox.api import Api

api = Api("http://dns.sandbox.invalid/v2")
