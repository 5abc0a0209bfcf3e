"""What depends on the kind of client: the wording of some errors, and how strict some checks are.

The defaults are Stoker's own, which the command and the Python API use. A server passes in Heat's.
"""

from collections.abc import Sequence

from stoker.model.errors import Failure, Problem, Stop, summary
from stoker.template import Bundle, Registry, Template


class Dialect:
    clears_hooks = False
    """Whether the client can clear a hook. If not, a pause would never end."""
    can_delete_first = True
    """Whether the client can give `--delete-first`, so that a hint may suggest it."""
    plans_with_public_url = False
    """Whether the address for guests is known to a plan. The Python API gets it only with the apply."""
    refuses_forbidden_updates = True
    """Whether a restricted action or a new `external_id` refuses the plan. If not, the apply fails at its start."""
    lenient = False
    """Whether a validation passes what only a create needs, and an output may read an attribute that a holder lacks."""

    def reworded(self, problem: Problem) -> Problem:
        """For a problem that has another wording in its `in_heat`."""
        return problem

    def in_resource(self, problem: Problem, nesting: Sequence[tuple[str, str]]) -> Problem:
        """`nesting` has the file and name of each resource from the root down. A group's member has no file."""
        return problem

    def in_output(self, problem: Problem, holder: str, output: str) -> Problem:
        return problem

    def output_error(self, problem: Problem) -> str:
        return str(problem)

    def immutable(self, parameter: str) -> str:
        return f"parameter {parameter} is immutable"

    def restricted(self, action: str) -> str:
        return f"{action} is restricted"

    def paused(self, hook: str) -> str:
        return f"paused by the hook {hook}"

    def provider_problems(
        self, bundle: Bundle, registry: Registry, type_name: str, provider: Template
    ) -> list[Problem]:
        """Further checks of a template that implements a type."""
        return []

    def timed_out(self, seconds: float, waiting: Sequence[str]) -> list[Failure]:
        """The failures of an operation that has run out of time while these paths were not done."""
        return [Stop.TIMED_OUT.at(path, f"timed out after {seconds:g} seconds") for path in waiting or [""]]

    def status_reason(self, failures: Sequence[Failure]) -> str:
        """Of a stack whose operation has failed. The failures' paths are relative to that stack."""
        return summary(failures)


class ServedDialect(Dialect):
    """For the callers of a server's own API, who can clear a hook through Heat's."""

    clears_hooks = True
