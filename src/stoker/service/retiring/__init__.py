"""Removes an imported stack from Heat, and leaves its objects as they are."""
