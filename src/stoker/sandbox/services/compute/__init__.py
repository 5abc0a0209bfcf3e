"""Nova. Importing a module adds its routes."""

from stoker.sandbox.services.compute import actions, boot, keypairs, labels, listing
from stoker.sandbox.services.compute.actions import power_off
from stoker.sandbox.services.compute.flavors import add_flavor
from stoker.sandbox.services.compute.service import api, break_down

__all__ = ["actions", "add_flavor", "api", "boot", "break_down", "keypairs", "labels", "listing", "power_off"]
