"""Heat's policy file, which oslo.policy parses and evaluates. Importing this module is slow.

oslo.policy takes a rule that it cannot understand for false, which `not` turns into true, and it ignores a mistyped
name, which leaves the default in force. So every such fault is refused here.
"""

import logging
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import yaml
from msgspec.structs import replace
from oslo_config import cfg
from oslo_policy import policy as oslo

from stoker.model.callers import Caller
from stoker.model.errors import InputError, Location, Problem, suggest
from stoker.resources.registry import usable_types
from stoker.resources.unsupported import UNSUPPORTED
from stoker.service.server.core.policy import Role
from stoker.service.server.core.rules import DEFAULT_ROLES

_TYPES = "resource_types:"
_CHECKS: dict[Role | None, str] = {
    Role.READER: "role:reader or role:member or role:admin",
    Role.MEMBER: "role:member or role:admin",
    Role.ADMIN: "rule:context_is_admin",
    None: "!",
}
_BASE_RULES = {
    "context_is_admin": "role:admin and is_admin_project:True",
    "project_admin": "role:admin",
    "deny_stack_user": "not role:heat_stack_user",
    "deny_everybody": "!",
    "allow_everybody": "",
    "stacks:update_no_change": "rule:stacks:update_patch",
    # Heat declares these two, and checks neither.
    "actions:action": _CHECKS[Role.MEMBER],
    "actions:snapshot": _CHECKS[Role.MEMBER],
}
_OTHER_APIS = ("cloudformation:", "cloudwatch:")
_LITERAL = re.compile(r"True|False|None|[0-9]+|'[^']*'|\"[^\"]*\"")
_ANSWERS_KEPT = 10_000


class PolicyFile:
    """oslo.policy is slow, and its answer depends only on the credentials. So the answers are kept."""

    def __init__(self, path: str) -> None:
        defaults = _defaults()
        self._enforcer = oslo.Enforcer(cfg.ConfigOpts(), rules=_parsed(_read(path), defaults, path), use_conf=False)
        self._allows = lru_cache(_ANSWERS_KEPT)(self._evaluate)
        self._roles = lru_cache(_ANSWERS_KEPT)(self._evaluate_roles)
        self._forbidden_types = lru_cache(_ANSWERS_KEPT)(self._evaluate_types)

    def allows(self, caller: Caller, rule: str) -> bool:
        return self._allows(_without_token(caller), rule)

    def roles(self, caller: Caller) -> frozenset[str]:
        return self._roles(_without_token(caller))

    def forbidden_types(self, caller: Caller) -> frozenset[str]:
        return self._forbidden_types(_without_token(caller))

    def _evaluate(self, caller: Caller, rule: str) -> bool:
        """Heat gives a target only to the rules of its routes."""
        is_admin = rule != "context_is_admin" and self._allows(caller, "context_is_admin")
        target = {"project_id": caller.project} if rule in DEFAULT_ROLES else {}
        return bool(self._enforcer.enforce(rule, target, _credentials(caller, is_admin=is_admin)))

    def _evaluate_roles(self, caller: Caller) -> frozenset[str]:
        rules = {
            Role.READER: DEFAULT_ROLES,
            Role.MEMBER: ("stacks:create", "stacks:update", "stacks:update_patch"),
            Role.ADMIN: ("context_is_admin",),
        }
        return frozenset(role for role, names in rules.items() if any(self._allows(caller, it) for it in names))

    def _evaluate_types(self, caller: Caller) -> frozenset[str]:
        """As in Heat, a type must pass both its own rule and the wildcard that replaces its last part."""
        refusing = {it for it in self._enforcer.rules if it.startswith(_TYPES) and not self._allows(caller, it)}
        return frozenset(kind.name for name, kind in usable_types().items() if refusing & {*_rules_of_type(name)})


def _without_token(caller: Caller) -> Caller:
    return replace(caller, token="", roles_by_policy=None)


def _credentials(caller: Caller, *, is_admin: bool) -> dict[str, Any]:
    return {
        "user_id": caller.user,
        "user": caller.user,
        "user_domain_id": caller.user_domain,
        "project_id": caller.project,
        "tenant": caller.project,
        "project_domain_id": caller.project_domain,
        "roles": sorted(caller.roles),
        "is_admin": is_admin,
        "is_admin_project": caller.in_admin_project,
        "domain_id": None,  # A token must be scoped to a project.
        "system_scope": None,
    }


def _rules_of_type(name: str) -> tuple[str, str]:
    return f"{_TYPES}{name}", _TYPES + "::".join([*name.split("::")[:-1], "*"])


def _defaults() -> dict[str, str]:
    for_admins = (name for name, kind in usable_types().items() if kind.admin)
    types = {_rules_of_type(it)[it.startswith("OS::Keystone::")]: "rule:project_admin" for it in for_admins}
    return {rule: _CHECKS[role] for rule, role in DEFAULT_ROLES.items()} | types | _BASE_RULES


def _read(path: str) -> dict[str, tuple[str, Location]]:
    """Each rule's text and place."""
    try:
        text = Path(path).read_text("utf-8")
        document = yaml.compose(text.expandtabs() if text.lstrip().startswith("{") else text, yaml.SafeLoader)
    except OSError as error:
        raise InputError(Problem(f"cannot read the policy file: {error.strerror}", Location(path))) from None
    except (yaml.YAMLError, UnicodeError, RecursionError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "it is not plain text"
        where = Location(path, mark.line + 1 if mark else None)
        raise InputError(Problem(f"the policy file is neither YAML nor JSON: {cause}", where)) from None
    if document is not None and not isinstance(document, yaml.MappingNode):
        raise InputError(Problem("a policy file must map the names of rules to their checks", Location(path)))
    rules: dict[str, tuple[str, Location]] = {}
    for key, value in document.value if document else ():
        name, where = str(key.value), Location(path, key.start_mark.line + 1)
        # YAML reads a bare ! as an empty text, which would allow everybody.
        if not isinstance(value, yaml.ScalarNode) or not (value.value or value.style):
            hint = 'Write it in quotes: "!" allows nobody, and "" everybody.'
            raise InputError(Problem(f"the rule {name} is not a text", where, hint))
        if name in rules:
            raise InputError(Problem(f"the rule {name} is given twice", where, "Remove one."))
        rules[name] = value.value, where
    return rules


def _parsed(given: Mapping[str, tuple[str, Location]], defaults: Mapping[str, str], path: str) -> dict[str, Any]:
    texts = {**defaults, **{name: text for name, (text, _) in given.items()}}
    if "actions:action" in given:  # The older name for all of them, which Heat still honours.
        texts |= {it: "rule:actions:action" for it in defaults if it.startswith("actions:") and it not in given}
    rules = {name: _parse(text) for name, text in texts.items()}
    named = {name: [it.match for it in _leaves(rule) if isinstance(it, oslo.RuleCheck)] for name, rule in rules.items()}
    known = {*defaults, *(rule for it in (*usable_types(), *UNSUPPORTED) for rule in _rules_of_type(it))}
    known.update(*named.values())
    problems = []
    for name, (_, where) in given.items():
        if ":" in name and name not in known and not name.startswith(_OTHER_APIS):
            problems.append(Problem(f"there is no rule {name}", where, suggest(name, known)))
        faults = filter(None, (_fault(leaf, texts) for leaf in _leaves(rules[name])))
        problems += [Problem(f"the rule {name} {fault}", where, hint) for fault, hint in faults]
    try:
        TopologicalSorter(named).prepare()
    except CycleError as error:
        problems.append(Problem(f"these rules refer to each other: {' -> '.join(error.args[1])}", Location(path)))
    if problems:
        raise InputError(*problems)
    return rules


def _parse(text: str) -> Any:
    """None if oslo.policy does not understand it, which it says only in its log."""
    log, complaints = logging.getLogger("oslo_policy._parser"), list[logging.LogRecord]()
    keep: Any = complaints.append
    log.addFilter(keep)
    try:
        rule = oslo.Rules.from_dict({"": text})[""]
    except (ValueError, TypeError, AssertionError):
        return None
    finally:
        log.removeFilter(keep)
    return None if complaints else rule


def _leaves(check: Any) -> Iterator[Any]:
    if isinstance(check, oslo.NotCheck):
        yield from _leaves(check.rule)
    elif isinstance(check, oslo.AndCheck | oslo.OrCheck):
        for part in check.rules:
            yield from _leaves(part)
    else:
        yield check


def _fault(check: Any, rules: Mapping[str, str]) -> tuple[str, str] | None:
    """What is wrong with one check, and a hint."""
    if not callable(check):
        return "cannot be understood", 'A rule looks like "role:member and not role:trainee".'
    if not isinstance(check, oslo.Check):
        return None
    if check.kind == "rule":
        return None if check.match in rules else (f"names no known rule: {check}", suggest(check.match, rules))
    nobody = Caller(user="", user_name="", project="", roles=frozenset(), token="")
    kinds = ["role", "rule", *_credentials(nobody, is_admin=False)]
    if check.kind not in kinds and not _LITERAL.fullmatch(check.kind):
        return f"checks '{check.kind}', which is not supported", suggest(check.kind, kinds)
    if "%" in check.match.replace("%(project_id)s", ""):
        return f"has the check {check}, whose target is unknown", "The only one is %(project_id)s."
    return None
