"""One evaluation of an expression, with the functions that need the stack."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from stoker.model.errors import InputError, Location, Problem, suggest
from stoker.model.shared import LARGE
from stoker.model.values import MASK, Unknown, Value, is_secret, reveal, shared_if_large
from stoker.template import versions
from stoker.template.budget import Budget, Overspent, Passing, TooLarge
from stoker.template.bundle import Bundle
from stoker.template.compiler import undeclared
from stoker.template.expressions import COMPUTED, FAULTY, Call, Expression, Fault, Function, ListOf, MapOf, Misuse
from stoker.template.files import script_flaw
from stoker.template.functions.arguments import expect, expect_list
from stoker.template.functions.containers import find_in_map
from stoker.template.partial import conceal_if, either, every, follow, marked_like, negate, peel, select, unknown_from
from stoker.template.risky import Stopped
from stoker.template.template import Condition, Template

AVAILABILITY_ZONES = "OS::availability_zones"
"""The key of `parameters` that `Fn::GetAZs` reads."""


class Resources(Protocol):
    def reference(self, name: str) -> Value: ...

    def attribute(self, name: str, path: Sequence[Value], location: Location) -> Value:
        """The path is an attribute's name and then keys, known and revealed. It is empty for all attributes."""


class Stack(Struct):
    """What the expressions of one stack can see, apart from its resources."""

    template: Template
    bundle: Bundle
    parameters: Mapping[str, Value]
    facade: Mapping[str, Value] | None
    conditions: dict[str, bool | Unknown | None] = {}
    """The named conditions that are settled, and None for those that are being settled."""


class _Absent(Struct, frozen=True):
    """What an `if` with no third argument gives: its entry is left out, unless an unknown says otherwise."""

    unless: Unknown | None = None


class Evaluation:
    """A faulty call is noted and gives an unknown, so that every fault is found."""

    def __init__(
        self, stack: Stack, resources: Resources, budget: Budget, depth: int = 0, passing: Passing = Passing.TEXTS
    ) -> None:
        """`depth` is how many named conditions wait for it."""
        self._passing = passing
        self._open_calls = 0
        self._depth = depth
        self._stack = stack
        self._resources = resources
        self._budget = budget
        self.bad_references: list[Problem] = []
        self.bad_values: list[Problem] = []

    def raise_problems(self) -> None:
        if self.bad_references or self.bad_values:
            raise InputError(*self.bad_references, *self.bad_values)

    def value(self, expression: Expression) -> Value:
        return _present(self._entry(expression))

    def holds(self, condition: Condition) -> bool | Unknown:
        answer: bool | Unknown | None = self.value(condition)
        return True if answer is None else answer

    def _entry(self, expression: Expression) -> Value:
        kind = type(expression)
        if kind not in COMPUTED:
            return expression
        if kind is Call:
            return self._call(expression)
        if kind is MapOf:
            entries = {key: self._entry(item) for key, item in expression.items()}
            if _Absent not in map(type, entries.values()):
                return entries
            return {key: _present(item) for key, item in entries.items() if item != _Absent()}
        if kind is ListOf:
            return _without_absent([self._entry(item) for item in expression])
        assert isinstance(expression, Fault)
        self.bad_references.append(expression.problem)
        return FAULTY

    def _call(self, call: Call) -> Value:
        try:
            if call.function.compute:
                return call.function.compute(self._operands(call), self._budget)
            return _STACK_FUNCTIONS[call.function](self, call)
        except Misuse as error:
            self.bad_values.append(call.problem(str(error), error.hint))
            return FAULTY
        except Stopped as error:
            raise TooLarge(Problem(f"{call.name}: {error}", call.location, error.hint)) from None
        except Overspent as error:
            subject = f"what {call.name} expands to"
            raise TooLarge(self._budget.limits.exceeded(error.limit, subject, call.location)) from None

    def _operands(self, call: Call) -> Value:
        self._open_calls += 1
        try:
            return self.arguments(call)
        finally:
            self._open_calls -= 1

    def arguments(self, call: Call) -> Value:
        """Where the arguments are written out, one that is absent is null and keeps its place."""
        written = call.arguments
        if call.function.form and isinstance(written, ListOf) and call.function not in versions.ATTRIBUTE_READERS:
            return [self.value(item) for item in written]
        if call.function.form and isinstance(written, MapOf):
            return {key: self.value(item) for key, item in written.items()}
        return self.value(written)

    def _paid(self, value: Value) -> Value:
        """A function makes something new of what it reads, so it pays for each use."""
        if self._open_calls or (type(value) is str and len(value) < LARGE):
            self._budget.spend_on(value)
        else:
            value = shared_if_large(value) if self._passing is Passing.ALL else value
            self._budget.spend_on_passed(value, self._passing)
        return value

    def _undeclared(self, kind: str, name: Value, choices: Mapping[str, object], call: Call) -> Unknown:
        shown, hint = (MASK, "") if is_secret(name) else (name, suggest(name, choices))
        self.bad_references.append(Problem(undeclared(kind, shown), call.location, hint))
        return FAULTY

    # Parameters, files and the holder

    def parameter_path(self, call: Call) -> list[Value]:
        """The parameter's name, which is declared or else unknown, and the keys."""
        arguments = self.arguments(call)
        path = expect_list(arguments, "the path") if isinstance(peel(arguments)[0], list) else [arguments]
        name = expect(path[0] if path else None, str, "the parameter's name must be a string")
        declared = self._stack.template.parameters
        if (
            isinstance(name, str)
            and name not in declared
            and name not in self._stack.template.language.pseudo_parameters
        ):
            return [self._undeclared("parameter", path[0], declared, call)]
        return list(path)

    def _get_param(self, call: Call) -> Value:
        if type(call.arguments) is str:
            return self._paid(self._stack.parameters[call.arguments])
        name, *keys = self.parameter_path(call)
        if unknown := unknown_from(used=name):
            return unknown
        value = follow(self._stack.parameters[reveal(name)], keys, missing="", numerals=True)
        return self._paid(marked_like(name, value))

    def file(self, call: Call) -> Value:
        """The file's key."""
        marked = self.arguments(call)
        name = expect(marked, str, "the file's name must be a string")
        if isinstance(name, Unknown):
            return unknown_from(used=name)
        if key := self._stack.bundle.find(name, call.location.file):
            return marked_like(marked, key)
        self.bad_references.append(self._stack.bundle.missing(MASK if is_secret(marked) else name, call.location))
        return FAULTY

    def _get_file(self, call: Call) -> Value:
        key, secret = peel(self.file(call))
        if isinstance(key, Unknown):
            return key
        text = self._stack.bundle.content(key)
        if key in self._stack.bundle.binary_files:
            hint = "If it is text, save it as UTF-8. For a stack that exists, that is a change."
            message = "get_file: the file is not UTF-8 text, so it is passed on in base64"
            self._stack.bundle.warnings.append(Problem(message, call.location, hint))
        elif flaw := script_flaw(text):
            hint = (
                "It is passed on as it is. Save it as UTF-8 with no mark, and with Unix line ends. "
                "For a stack that exists, that is a change."
            )
            self._stack.bundle.warnings.append(Problem(f"get_file: the file {flaw}", call.location, hint))
        return self._paid(conceal_if(secret, text))

    def _find_in_map(self, call: Call) -> Value:
        return self._paid(find_in_map(self._stack.template.mappings, self.arguments(call)))

    def _get_azs(self, _: Call) -> Value:
        try:
            return self._stack.parameters[AVAILABILITY_ZONES]
        except KeyError:
            raise Misuse("it is not supported here; name the zones in a parameter") from None

    def _facade(self, call: Call) -> Value:
        if self._stack.facade is None:
            raise Misuse("it works only in a nested stack")
        part = self._stack.facade.get(call.arguments)
        return self._paid(part or ("Delete" if call.arguments == "deletion_policy" else {}))

    def _deletion_policy(self, call: Call) -> Value:
        policy = reveal(self.arguments(call))
        if policy is None or isinstance(policy, Unknown):
            return policy
        if policy not in self._stack.template.language.deletion_policies:
            raise Misuse("the computed value is not a policy")
        return policy.capitalize()

    # Resources

    def resource_path(self, call: Call) -> list[Value]:
        """The resource's name, which exists or else is unknown, and the attribute's path."""
        arguments = self.arguments(call)
        listed = call.function is not versions.GET_RESOURCE and isinstance(arguments, list) and arguments
        path = arguments if listed else [arguments]
        name = expect(path[0], str, "the resource's name must be a string")
        if isinstance(name, Unknown):
            return path
        resources = self._stack.template.resources
        if name not in resources:
            return [self._undeclared("resource", path[0], resources, call)]
        if self.holds(resources[name].condition) is False:
            message = f"the resource '{MASK if is_secret(path[0]) else name}' is switched off by its condition"
            hint = f"Read it inside an '{self._stack.template.language.spelt('if')}' on the same condition."
            self.bad_values.append(Problem(message, call.location, hint))
            return [FAULTY]
        return path

    def _get_resource(self, call: Call) -> Value:
        [name] = self.resource_path(call)
        return unknown_from(used=name) or marked_like(name, self._resources.reference(reveal(name)))

    def _get_attr(self, call: Call) -> Value:
        marked = self.resource_path(call)
        if unknown := unknown_from(used=marked):
            return unknown
        name, *path = reveal(marked)
        if path:
            expect(path[0], str, "the attribute's name must be a string")
        if call.function is versions.GET_ATTR_THEN_SELECT:
            # The resource never sees the keys, so a group does not apply them to each member.
            value = select(self._resources.attribute(name, path[:1], call.location), path[1:])
        else:
            value = self._resources.attribute(name, path, call.location)
        return self._paid(marked_like(marked, value))

    # Conditions

    def _if(self, call: Call) -> Value:
        condition, if_true, *rest = call.arguments
        if_false = rest[0] if rest else _Absent()
        holds = self.holds(condition)
        if not isinstance(holds, Unknown):
            return self._entry(if_true if holds else if_false)
        # A branch may be nonsense with the very values that would choose the other one.
        noted = len(self.bad_values)
        one, other = self._entry(if_true), self._entry(if_false)
        del self.bad_values[noted:]
        if isinstance(one, _Absent) or isinstance(other, _Absent):
            return one if one == other else _Absent(unless=holds)
        return either(one, other, holds)

    def _not(self, call: Call) -> Value:
        return negate(self.holds(call.arguments))

    def _and(self, call: Call) -> Value:
        return every(map(self.holds, call.arguments))

    def _or(self, call: Call) -> Value:
        return negate(every(negate(self.holds(condition)) for condition in call.arguments))

    def _condition(self, call: Call) -> Value:
        marked = self.arguments(call)
        answer = expect(marked, (bool, str, type(None)), "it must give true, false or the name of a condition")
        if isinstance(answer, Unknown):
            return unknown_from(used=answer)
        if not isinstance(answer, str):
            return answer
        conditions = self._stack.template.conditions
        if answer not in conditions and isinstance(call.arguments, Call):
            raise Misuse("it gives a string that names no condition; a parameter that serves as one must be a boolean")
        try:
            return self._named(answer, call)
        except RecursionError:
            raise Overspent("max_yaml_depth") from None

    def _named(self, name: str, call: Call) -> bool | Unknown:
        settled = self._stack.conditions
        if name in settled:
            if (answer := settled[name]) is None:
                raise InputError(Problem(f"the condition '{name}' is circular", call.location, "Break the cycle."))
            return answer
        if self._depth >= self._budget.limits.max_yaml_depth:
            raise Overspent("max_yaml_depth")
        # On its own, so that its faults are errors even where those of a branch would be dropped.
        evaluation = Evaluation(self._stack, self._resources, self._budget, self._depth + 1)
        settled[name] = None
        try:
            answer = evaluation.holds(self._stack.template.conditions[name])
            evaluation.raise_problems()
        finally:
            del settled[name]
        settled[name] = answer
        return answer


def _present(value: Value) -> Value:
    return value.unless if type(value) is _Absent else value


def _without_absent(items: list[Value]) -> Value:
    absent = [item.unless for item in items if type(item) is _Absent]
    if not absent:
        return items
    present = [item for item in items if type(item) is not _Absent]
    return unknown_from(kept=present, used=absent) if any(absent) else present


_STACK_FUNCTIONS: dict[Function, Callable[[Evaluation, Call], Value]] = {
    versions.GET_PARAM: Evaluation._get_param,
    versions.GET_FILE: Evaluation._get_file,
    versions.FIND_IN_MAP: Evaluation._find_in_map,
    versions.GET_AZS: Evaluation._get_azs,
    versions.FACADE: Evaluation._facade,
    versions.DELETION_POLICY: Evaluation._deletion_policy,
    versions.GET_RESOURCE: Evaluation._get_resource,
    **dict.fromkeys(versions.ATTRIBUTE_READERS, Evaluation._get_attr),
    **dict.fromkeys((versions.IF, versions.IF_OR_NOTHING), Evaluation._if),
    **dict.fromkeys((versions.NOT, versions.FN_NOT), Evaluation._not),
    versions.AND: Evaluation._and,
    versions.OR: Evaluation._or,
    versions.CONDITION: Evaluation._condition,
}
