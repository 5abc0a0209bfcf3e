"""Cinder. Importing a module adds its routes."""

from stoker.sandbox.services.storage import actions, encryption, qos, snapshots
from stoker.sandbox.services.storage.service import api
from stoker.sandbox.services.storage.volume_types import DEFAULT_TYPE, add_type
from stoker.sandbox.services.storage.volumes import break_down

__all__ = ["DEFAULT_TYPE", "actions", "add_type", "api", "break_down", "encryption", "qos", "snapshots"]
