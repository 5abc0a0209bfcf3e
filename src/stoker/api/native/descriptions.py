"""The words of the OpenAPI document that are no function's or class's docstring."""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from inspect import cleandoc, getsource
from itertools import pairwise

_OF_ANY_ROUTE = {
    "stack": "Its name in the caller's project, or its id.",
    "operation": "Its id.",
    "adopt_as": "The name of a new stack, which adopts the objects.",
    "after": "The `after` of the last reply.",
    "before": "The `first_event` of a later operation's timeline.",
    "check": "Look at the cloud first, and plan to mend what has drifted too.",
    "clear": "Withdraw it.",
    "credential": "The id of an application credential, in place of a user and a project.",
    "delete_first": "The paths whose old objects are deleted before their replacements are made.",
    "document": "What /saved-plans has given.",
    "domain": "That of the user and the project.",
    "dry_run": "Only say what would happen.",
    "everything": "Take all objects of the project that no stack has.",
    "faults": "Then fail each step in turn.",
    "given": "The template, with its files and parameters.",
    "html": "Give the plan as HTML too.",
    "ids": "Those of objects in the cloud.",
    "keep_old": "For how many seconds to keep what is replaced or deleted.",
    "limit": "How many to give at the most.",
    "list_unchanged": "Without it, the resources that stay as they are are only counted, which is quicker.",
    "max_disruption": "`none`, `restart` or `data-loss`. A plan that would do worse is refused.",
    "memory": "That of the last step.",
    "message": "For the stack's history.",
    "moves": "The entries of a moves file.",
    "only": "Change only these paths, and what they need.",
    "outcome": "How the heal that the last step has planned has ended.",
    "path": "A resource's path, such as `nodes/1/server`.",
    "paths": "Resources to replace, as if they were marked.",
    "physical_id": "The id of the object in the cloud.",
    "play_guests": "On the sandbox: answer for the guests. By a path, it may have what that guest says.",
    "reason": "What the resource's status and the history say of it.",
    "record": "Store the findings now, as a check does.",
    "refresh_names": "Look up again the names that were turned into ids, such as an image's.",
    "remove": "The members that must go.",
    "resources": "List the resources too.",
    "revision": "The number of one of the stack's inputs, as the history has it.",
    "rollback": "Go back to the last complete input if the operation does not complete.",
    "secret": "The password, or the application credential's secret.",
    "skip": "Leave these paths as they are.",
    "ticket": "From a plan that the same user has made, with the same project and roles.",
    "timeout": "In seconds.",
}


def of_key(name: str) -> dict[str, str]:
    """For a part of a path, or a key of a query or a body. A name means the same in every route."""
    return {"description": _OF_ANY_ROUTE[name]} if name in _OF_ANY_ROUTE else {}


def of_fields(kind: type) -> dict[str, str]:
    """The docstrings of its fields, which only the source has."""
    own = (it for it in reversed(kind.__mro__) if it.__module__.startswith("stoker."))
    return {name: text for it in own for name, text in _documented(_classes(it.__module__)[it.__name__])}


@cache
def _classes(module: str) -> dict[str, ast.ClassDef]:
    return {it.name: it for it in ast.parse(getsource(sys.modules[module])).body if isinstance(it, ast.ClassDef)}


def _documented(definition: ast.ClassDef) -> Iterator[tuple[str, str]]:
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                yield name, cleandoc(text)
