"""Trove. Importing a module adds its routes."""

from stoker.sandbox.databases import contents
from stoker.sandbox.databases.instances import api

__all__ = ["api", "contents"]
