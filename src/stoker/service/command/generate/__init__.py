"""Writes a template from objects that exist already."""
