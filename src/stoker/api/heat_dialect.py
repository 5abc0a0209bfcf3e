"""The sentences that Heat's clients match on, and the checks that they expect to be more or less strict."""

from collections.abc import Sequence

from stoker.engine.state.dialect import Dialect
from stoker.model.errors import Failure, Problem, Stop, summary
from stoker.model.records import Verb
from stoker.template import Bundle, Registry, Template, facade_misfits


class HeatDialect(Dialect):
    clears_hooks = True
    can_delete_first = False
    plans_with_public_url = True
    refuses_forbidden_updates = False
    lenient = True

    def reworded(self, problem: Problem) -> Problem:
        return Problem(problem.in_heat, hint=problem.hint) if problem.in_heat else problem

    def in_resource(self, problem: Problem, nesting: Sequence[tuple[str, str]]) -> Problem:
        (_, top), *below = nesting
        way = "".join(f"<{file or 'nested_stack'}>.resources.{name}" for file, name in below)
        return problem.within(f"resources.{top}{way}: : ")

    def in_output(self, problem: Problem, holder: str, output: str) -> Problem:
        return problem.within(f"Error in {holder} output {output}: ")

    def output_error(self, problem: Problem) -> str:
        return problem.in_heat or str(problem)

    def immutable(self, parameter: str) -> str:
        return f"The following parameters are immutable and may not be updated: {parameter}"

    def restricted(self, action: str) -> str:
        return f"{action} is restricted for resource."

    def paused(self, hook: str) -> str:
        return f"{hook.partition('-')[2].upper()} paused until Hook {hook} is cleared"

    def provider_problems(
        self, bundle: Bundle, registry: Registry, type_name: str, provider: Template
    ) -> list[Problem]:
        return facade_misfits(bundle, registry, type_name, provider)

    def timed_out(self, seconds: float, waiting: Sequence[str]) -> list[Failure]:
        cause = f", waiting for {summary(waiting)}" if waiting else ""
        return [Stop.TIMED_OUT.at("", f"Timed out after {seconds / 60:g} min{cause}")]

    def status_reason(self, failures: Sequence[Failure]) -> str:
        """Tacker parses the failure of a step, to try another zone. It would take a second one for part of a name."""
        first, *others = failures
        if not first.step or first.step == Verb.CHECK:
            return summary(failures)
        way = ".".join(f"resources.{name}" for name in first.path.split("/"))
        return summary([f"Resource {first.step} failed: {first.fault or 'Error'}: {way}: {first.message}", *others], 1)
