"""Evaluates a stack's outputs."""

import asyncio
from functools import partial

from msgspec import Struct

from stoker.cloud import NotFound
from stoker.engine.converge.tree import Stack, Tree
from stoker.engine.state.observe import observe
from stoker.model.errors import InputError
from stoker.model.records import Copy
from stoker.model.values import Value, is_known, known_part
from stoker.resources.registry import kind_of


class Outputs(Struct):
    values: dict[str, Value] = {}
    errors: dict[str, str] = {}
    """As in Heat, an output that cannot be worked out is null, and does not fail its stack."""
    changeable: list[str] = []
    """Those that may come out otherwise though nothing in their stack changes, or that are not known in full."""


async def outputs_of(stack: Stack) -> Outputs:
    outputs = Outputs(dict.fromkeys(stack.template.outputs))
    for name in stack.template.outputs:
        try:
            value = await stack.tree.fetching(partial(stack.output, name))
            if stack.is_live(name) or not is_known(value):
                outputs.changeable.append(name)
            outputs.values[name] = known_part(value) if stack.tree.options.is_partial else value
        except InputError as error:
            problems = stack.tree.secrets.masked(error.problems)
            outputs.errors[name] = "; ".join(map(stack.tree.world.dialect.output_error, problems))
        except NotFound:
            outputs.errors[name] = "it reads an object that no longer exists"
    return outputs


async def live_outputs(tree: Tree, *, changed: bool) -> Outputs:
    """The root's outputs. Attributes that other resources change, such as a server's addresses, are read afresh."""
    outputs, read = await _evaluate(tree)
    if stale := [copy for copy in read if copy.id and (changed or not copy.live)]:
        await asyncio.gather(*(_refresh(tree, copy) for copy in stale))
        outputs, _ = await _evaluate(tree)
    return outputs


async def _evaluate(tree: Tree) -> tuple[Outputs, list[Copy]]:
    read = tree.read_live()
    outputs = await outputs_of(tree.stacks[""])
    return outputs, [node.copy for node in read.values() if node.copy]


async def _refresh(tree: Tree, copy: Copy) -> None:
    seen, declared = await observe(tree.world, tree.ledger, copy), kind_of(copy).attributes
    if live := {name: value for name, value in seen.attributes.items() if name in declared and declared[name].live}:
        tree.ledger.amend(copy.key, live=live)
