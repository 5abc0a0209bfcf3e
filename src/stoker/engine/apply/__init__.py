"""Carries out a plan: cloud writes, replacements, batches, hooks and the clean-up."""
