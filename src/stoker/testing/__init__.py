"""Tests for templates. They run on the sandbox, in virtual time, with played guests."""

from stoker.testing.run import Result, run_tests
from stoker.testing.stack import SandboxStack, Unmet

__all__ = ["Result", "SandboxStack", "Unmet", "run_tests"]
