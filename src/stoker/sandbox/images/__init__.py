"""Glance. Importing a module adds its routes."""

from stoker.sandbox.images import edits
from stoker.sandbox.images.service import add_image, api, upload, usable

__all__ = ["add_image", "api", "edits", "upload", "usable"]
