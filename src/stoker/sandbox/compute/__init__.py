"""Nova. Importing a module adds its routes."""

from stoker.sandbox.compute import actions, boot, keypairs, labels, listing
from stoker.sandbox.compute.actions import power_off
from stoker.sandbox.compute.flavors import add_flavor
from stoker.sandbox.compute.service import api, break_down

__all__ = ["actions", "add_flavor", "api", "boot", "break_down", "keypairs", "labels", "listing", "power_off"]
