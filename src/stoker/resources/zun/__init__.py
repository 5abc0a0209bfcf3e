"""Zun's types."""

TYPES = {
    "OS::Zun::Container": "container",
}
