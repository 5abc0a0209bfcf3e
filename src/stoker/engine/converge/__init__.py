"""The walk that a plan and an apply share: evaluate, resolve names, choose a copy, decide."""
