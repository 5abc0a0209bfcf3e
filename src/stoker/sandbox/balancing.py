"""Octavia."""

from stoker.sandbox.api import Api

api = Api("http://load-balancer.sandbox.invalid/v2")
