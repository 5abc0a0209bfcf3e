"""Blazar."""

from stoker.sandbox.api import Api

api = Api("http://reservation.sandbox.invalid/v1")
