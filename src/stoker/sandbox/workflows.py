"""Mistral."""

from stoker.sandbox.api import Api

api = Api("http://workflowv2.sandbox.invalid/v2")
