"""Octavia. Importing a module adds its routes."""

from stoker.sandbox.services.balancing import balancers, layer7, listeners, offerings, pools, quotas
from stoker.sandbox.services.balancing.service import api

__all__ = ["api", "balancers", "layer7", "listeners", "offerings", "pools", "quotas"]
