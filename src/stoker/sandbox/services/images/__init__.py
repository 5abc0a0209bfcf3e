"""Glance. Importing a module adds its routes."""

from stoker.sandbox.services.images import edits
from stoker.sandbox.services.images.service import add_image, api, upload, usable

__all__ = ["add_image", "api", "edits", "upload", "usable"]
