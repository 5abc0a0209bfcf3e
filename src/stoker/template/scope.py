"""Evaluates the expressions of one stack."""

from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager

from stoker.model.errors import Problem, suggest
from stoker.model.values import Unknown, Value
from stoker.template.budget import Budget, Cost, Passing, TooLarge
from stoker.template.bundle import Bundle
from stoker.template.compiler import undeclared
from stoker.template.evaluation import Evaluation, Resources, Stack
from stoker.template.expressions import COMPUTED, Expression
from stoker.template.reading import Read, Reading
from stoker.template.template import Condition, Definition, Template


class Scope:
    """`parameters` is only ever indexed, by one name. What it or `resources` raises passes through untouched."""

    def __init__(
        self,
        template: Template,
        bundle: Bundle,
        parameters: Mapping[str, Value],
        resources: Resources,
        facade: Mapping[str, Value] | None = None,
        budget: Budget | None = None,
    ) -> None:
        """The stacks of a tree share one `budget`."""
        self._stack = Stack(template, bundle, parameters, facade)
        self._resources = resources
        self._spent = budget or Budget(bundle.limits)
        self._costs: dict[int, Cost] = {}

    def evaluate(self, expression: Expression, passing: Passing = Passing.TEXTS) -> Value:
        """The result may share parts with the template, so it must not be changed."""
        if type(expression) not in COMPUTED:
            return expression
        with self._paying_for(expression) as budget:
            evaluation = Evaluation(self._stack, self._resources, budget, passing=passing)
            value = evaluation.value(expression)
        evaluation.raise_problems()
        return value

    def holds(self, condition: Condition) -> bool | Unknown:
        answer: bool | Unknown | None = self.evaluate(condition)
        return True if answer is None else answer

    def dependencies(self, definition: Definition) -> Set[str]:
        """The resources that it names or reads. One that its condition switches off is not among them."""
        if (fixed := self._stack.template.fixed_dependencies(definition)) is not None:
            return fixed
        with self._paying_for(definition) as budget:
            return self._dependencies(definition, Reading(self._stack, budget, only_resources=True))

    def _dependencies(self, definition: Definition, reading: Reading) -> set[str]:
        for expression in definition.expressions:
            reading.read(expression)
        names = {read.name for read in reading.reads}
        resources, evaluation = self._stack.template.resources, reading.evaluation
        for name in definition.depends_on:
            if name not in resources:
                location = definition.position.at("depends_on").location
                evaluation.bad_references.append(
                    Problem(undeclared("resource", name), location, suggest(name, resources))
                )
            elif evaluation.holds(resources[name].condition) is not False:
                names.add(name)
        # Faulty values are for `evaluate` to report, which knows whether they matter.
        evaluation.bad_values.clear()
        evaluation.raise_problems()
        return names

    def reads(self, expression: Expression) -> list[Read]:
        """What evaluating the expression or condition reads, in order and once each."""
        reading = Reading(self._stack, Budget(self._spent.limits), only_resources=False)
        reading.read(expression)
        return list(reading.reads)

    @contextmanager
    def _paying_for(self, subject: object) -> Iterator[Budget]:
        """Each subject is counted once, however often it is evaluated."""
        spent = self._spent
        if spent.refusal:  # Reaching a limit takes time, so a tree does it once.
            raise TooLarge(*spent.refusal)
        spent.refund(self._costs.pop(id(subject), Cost()))
        budget = Budget(spent.limits, whole=spent)
        try:
            yield budget
        except TooLarge as error:
            spent.refusal = error.problems
            # A limit refuses the input even in an output, whose other faults only leave it null.
            self._stack.bundle.problems += error.problems
            raise
        finally:
            if budget.nodes or budget.size:
                self._costs[id(subject)] = budget.cost
