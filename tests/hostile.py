"""Strategies for input that is wrong in any way, and a template that uses all of the language, to be spoilt."""

import copy
import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from stoker.template.versions import LATEST
from tests.support import attr, dummy, group, hot, outputs, param, ref, res


def examples(count):
    """Seeded. `EXAMPLES=20` runs twenty times as many."""
    count *= int(os.environ.get("EXAMPLES", "1"))
    return settings(
        max_examples=count, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


WORDS = [
    "",
    " ",
    "\0",
    "a\0b",
    "\ud800",
    "é\n",
    "🔥",
    "²",
    "a/b",
    "%",
    "{",
    "*",
    "../x",
    "x" * 300,
    "9" * 30,
    "-1",
    "nan",
]
WORDS += ["text", "list", "map", "a", "g", "value", "child.yaml", "file://[", "OS::Heat::None", "OS::stack_id"]
texts = st.sampled_from(WORDS) | st.text(st.characters(), max_size=8)
scalars = st.sampled_from([None, True, False, 0, 1, -1, 1.5, 1e300, 2**31, 10**30, 10**400]) | texts
keys = texts | st.sampled_from(sorted({*LATEST.functions, *LATEST.condition_functions, "type", "default"}))
values = scalars | st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=2), max_leaves=5
)


def _paths(part):
    for key in part if isinstance(part, dict) else range(len(part)) if isinstance(part, list) else ():
        yield (key,)
        yield from ((key, *rest) for rest in _paths(part[key]))


def spoilt(document):
    """The document with any one value swapped, or any one key renamed."""

    def spoil(path, value, key):
        part = whole = copy.deepcopy(document)
        for step in path[:-1]:
            part = part[step]
        if key is not None and isinstance(part, dict):
            part[key] = part.pop(path[-1])
        else:
            part[path[-1]] = value
        return whole

    new_keys = st.integers(0, 3).flatmap(lambda chance: st.none() if chance else keys)
    return st.builds(spoil, st.sampled_from(list(_paths(document))), values, new_keys)


CHILD = hot({"b": dummy(value=param("p"))}, parameters={"p": {"type": "string"}}, outputs=outputs(o=ref("b")))
_PARAMETERS = {
    "text": {"type": "string", "default": "a,b", "label": "T", "constraints": [{"length": {"min": 1}}], "tags": ["t"]},
    "number": {"type": "number", "default": 2, "constraints": [{"modulo": {"step": 2, "offset": 0}}]},
    "bounded": {"type": "number", "default": 2, "constraints": [{"range": {"max": 5}, "description": "small"}]},
    "list": {"type": "comma_delimited_list", "default": "a", "constraints": [{"allowed_values": ["a", "b"]}]},
    "map": {"type": "json", "default": {"k": ["v"]}, "hidden": True},
    "address": {"type": "string", "default": "10.0.0.1", "constraints": [{"custom_constraint": "ip_addr"}]},
}
_FUNCTIONS = [
    {"get_param": ["map", "k", 0]},
    {"list_join": [",", param("list"), [{"k": 1}]]},
    {"str_split": [",", param("text"), 0]},
    {"str_replace": {"template": "a", "params": {"a": attr("a", "output")}}},
    {"repeat": {"template": {"k": "x"}, "for_each": {"x": ["a"]}, "permutations": False}},
    {"map_merge": [{"k": 1}, param("map")]},
    {"map_replace": [{"k": "v"}, {"keys": {"k": "l"}, "values": {"v": "w"}}]},
    {"list_concat_unique": [[1], [1]]},
    {"filter": [[1], [1, 2]]},
    {"digest": ["sha256", "a"]},
    {"make_url": {"scheme": "http", "host": "h", "port": 80, "query": {"k": "v"}}},
    {"if": ["on", {"get_file": "child.yaml"}, None]},
]
TEMPLATE = hot(
    {
        "a": dummy(value="v") | {"metadata": {"k": 1}, "deletion_policy": "Delete", "condition": "on"},
        "c": res("My::Child", p="x") | {"depends_on": ["a"]},
        "g": group(2, res("OS::Heat::Value", value="%index%"), removal_policies=[{"resource_list": ["0"]}])
        | {"update_policy": {"rolling_update": {"max_batch_size": 1}}},
        "f": res("OS::Heat::Value", value=_FUNCTIONS),
    },
    description="all of it",
    parameters=_PARAMETERS,
    parameter_groups=[{"label": "L", "parameters": ["text"]}],
    conditions={"on": {"or": [{"equals": [param("number"), 2]}, {"not": {"contains": ["a", ["a"]]}}]}},
    outputs=outputs(o=attr("g", "attributes", "value"), c=attr("c", "o")),
)
ENVIRONMENT = {
    "parameters": {"number": 2, "bounded": 1, "list": ["b"]},
    "parameter_defaults": {"p": "d", "map": {"k": ["w"]}},
    "parameter_merge_strategies": {"default": "deep_merge"},
    "encrypted_param_names": ["map"],
    "resource_registry": {
        "My::Child": "child.yaml",
        "Old::*": "OS::Heat::*",
        "resources": {"c": {"b": {"restricted_actions": ["replace"], "Other": "OS::Heat::None"}}},
    },
}
