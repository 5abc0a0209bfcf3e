"""Trove. Importing a module adds its routes."""

from stoker.sandbox.services.databases import clusters, contents
from stoker.sandbox.services.databases.instances import api

__all__ = ["api", "clusters", "contents"]
