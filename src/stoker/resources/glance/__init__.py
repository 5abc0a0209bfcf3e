"""Glance's types."""

TYPES = {"OS::Glance::WebImage": "web_image"}
