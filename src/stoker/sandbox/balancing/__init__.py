"""Octavia. Importing a module adds its routes."""

from stoker.sandbox.balancing import balancers, layer7, listeners, offerings, pools, quotas
from stoker.sandbox.balancing.service import api

__all__ = ["api", "balancers", "layer7", "listeners", "offerings", "pools", "quotas"]
