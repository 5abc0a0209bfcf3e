"""Runs the steps of a graph. It knows nothing of stacks."""
