"""Mistral. It checks workflows and keeps executions, but runs no action and fires no trigger."""

from stoker.sandbox.services.workflows import executions, triggers
from stoker.sandbox.services.workflows.definitions import api

__all__ = ["api", "executions", "triggers"]
