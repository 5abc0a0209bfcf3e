"""The versions of HOT, each as what it changed."""

from collections.abc import Iterator, Mapping
from functools import partial
from math import inf
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from stoker.template.expressions import Function, Items, Keys
from stoker.template.functions import containers, text
from stoker.template.functions.query import query
from stoker.template.functions.repeat import repeat
from stoker.template.functions.replace import fn_replace, str_replace
from stoker.template.position import Position, Report

GET_PARAM = Function("NAME or [NAME, KEY, ...]")
GET_RESOURCE = Function("RESOURCE")
GET_ATTR_THEN_SELECT = Function("[RESOURCE, ATTRIBUTE, KEY, ...]", Items(2, inf))
GET_ATTR = replace(GET_ATTR_THEN_SELECT)
GET_ATTR_OR_ALL = replace(GET_ATTR, form=Items(1, inf))
FN_GET_ATT = Function("[RESOURCE, ATTRIBUTE]", Items(2, 2))
FIND_IN_MAP = Function("[MAPPING, KEY, SECOND_KEY]", Items(3, 3))
GET_FILE = Function("PATH")
GET_AZS = Function("''")
REF = Function("RESOURCE or PARAMETER")
PARAMETER_REF = Function("PARAMETER")
FACADE = Function("metadata, deletion_policy or update_policy")
FN_FACADE = Function("Metadata, DeletionPolicy or UpdatePolicy")
IF = Function("[CONDITION, IF_TRUE, IF_FALSE]", Items(3, 3))
IF_OR_NOTHING = replace(IF, form=Items(2, 3))
NOT = Function("CONDITION")
FN_NOT = Function("[CONDITION]", Items(1, 1))
AND = Function("[CONDITION, CONDITION, ...]", Items(2, inf))
OR = replace(AND)
CONDITION = Function("true, false, the name of a condition, or a condition function")
"""Not written in templates: it stands wherever a condition is expected."""
DELETION_POLICY = Function("Delete, Retain or Snapshot")
"""Not written in templates: it checks a policy that is computed."""

ATTRIBUTE_READERS = frozenset({GET_ATTR_THEN_SELECT, GET_ATTR, GET_ATTR_OR_ALL, FN_GET_ATT})
RESOURCE_READERS = ATTRIBUTE_READERS | {GET_RESOURCE}

_JOIN = Function("[DELIMITER, LIST]", Items(2, 2), partial(text.list_join, takes_json=False))
_REPLACE = Function("{template: TEXT, params: MAP}", Keys(("template", "params"), closed=False), str_replace)
_REPEAT = Function("{for_each: {PLACEHOLDER: LIST}, template: VALUE}", Keys(("for_each", "template"), closed=False))
_YAQL = Function("{expression: TEXT, data: VALUE}", Keys(("expression",), ("data",)), query)
_CONTAINS = Function("[VALUE, LIST]", Items(2, 2), containers.contains)
_POLICIES = ("Delete", "Retain", "Snapshot")

_ONLY_IN_THE_FIRST = {
    "Ref": REF,
    "Fn::GetAZs": GET_AZS,
    "Fn::ResourceFacade": FN_FACADE,
    "Fn::Join": _JOIN,
    "Fn::Split": Function("[DELIMITER, TEXT]", Items(2, 2), text.fn_split),
    "Fn::Replace": Function("[MAP, TEXT]", Items(2, 2), fn_replace),
    "Fn::Base64": Function("TEXT", None, text.fn_base64),
    "Fn::MemberListToMap": Function("[KEY_NAME, VALUE_NAME, LIST]", Items(3, 3), text.fn_member_list_to_map),
}

SUCCESSORS = {
    "Ref": "get_param or get_resource",
    "Fn::ResourceFacade": "resource_facade",
    "Fn::Join": "list_join",
    "Fn::Split": "str_split",
    "Fn::Replace": "str_replace",
    "Fn::Select": "a path in get_param or get_attr",
}


class Version(Struct, frozen=True):
    spelling: ClassVar[Mapping[str, str] | None] = None
    """Its words for HOT's, if it is another language. The tables below are in its own."""
    pseudo_parameters: ClassVar[tuple[str, ...]] = ("OS::stack_id", "OS::stack_name", "OS::project_id")

    date: str
    release: str = ""
    functions: Mapping[str, Function] = {}
    condition_functions: Mapping[str, Function] = {}
    removed: tuple[str, ...] = ()
    sections: tuple[str, ...] = ()
    resource_keys: tuple[str, ...] = ()
    output_keys: tuple[str, ...] = ()
    parameter_keys: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    deletion_policies: tuple[str, ...] = ()
    key: str = "heat_template_version"
    """Under which a template names it."""

    def spelt(self, word: str) -> str:
        return self.spelling.get(word, word) if self.spelling else word

    def hint(self, name: str, table: str) -> str:
        """What to do about a name that is not in one of its tables, such as `functions`."""
        dates = (changes.date for changes in _CHANGES if name in getattr(changes, table))
        return next((f"It needs {self.key} {date} or later." for date in dates), "")

    def check_keys(self, position: Position, table: str, subject: str, report: Report) -> None:
        """Reports the keys that are not in one of its tables, such as `sections`."""
        report.check_keys(position, getattr(self, table), subject, lambda key: self.hint(key, table))

    def then(self, changes: "Version") -> "Version":
        functions = {**self.functions, **changes.functions}
        return Version(
            changes.date,
            changes.release,
            {name: function for name, function in functions.items() if name not in changes.removed},
            {**self.condition_functions, **changes.condition_functions},
            self.removed + changes.removed,
            self.sections + changes.sections,
            self.resource_keys + changes.resource_keys,
            self.output_keys + changes.output_keys,
            self.parameter_keys + changes.parameter_keys,
            self.constraints + changes.constraints,
            self.deletion_policies + changes.deletion_policies,
        )


_CHANGES = (
    Version(
        "2013-05-23",
        functions={
            "get_param": GET_PARAM,
            "get_resource": GET_RESOURCE,
            "get_attr": GET_ATTR_THEN_SELECT,
            "get_file": GET_FILE,
            "resource_facade": FACADE,
            "list_join": _JOIN,
            "str_replace": replace(_REPLACE, compute=partial(str_replace, takes_json=False)),
            "Fn::Select": Function("[INDEX, LIST or MAP]", Items(2, 2), text.fn_select),
            **_ONLY_IN_THE_FIRST,
        },
        sections=("heat_template_version", "description", "parameter_groups", "parameters", "resources", "outputs"),
        resource_keys=(
            "type",
            "properties",
            "metadata",
            "depends_on",
            "deletion_policy",
            "update_policy",
            "description",
        ),
        output_keys=("value", "description"),
        parameter_keys=("type", "description", "default", "schema", "constraints", "hidden", "label", "immutable"),
        constraints=("range", "length", "allowed_values", "allowed_pattern", "custom_constraint"),
        deletion_policies=_POLICIES,
    ),
    Version("2014-10-16", functions={"get_attr": GET_ATTR}, removed=tuple(_ONLY_IN_THE_FIRST)),
    Version(
        "2015-04-30",
        functions={
            "repeat": replace(_REPEAT, compute=partial(repeat, takes_maps=False, takes_permutations=False)),
            "digest": Function("[ALGORITHM, TEXT]", None, text.digest),
        },
    ),
    Version(
        "2015-10-15",
        functions={
            "get_attr": GET_ATTR_OR_ALL,
            "list_join": Function("[DELIMITER, LIST, ...]", Items(2, inf), text.list_join),
            "str_replace": _REPLACE,
            "str_split": Function("[DELIMITER, TEXT] or [DELIMITER, TEXT, INDEX]", None, text.str_split),
        },
        removed=("Fn::Select",),
    ),
    Version("2016-04-08", functions={"map_merge": Function("[MAP, ...]", None, containers.map_merge)}),
    Version(
        "2016-10-14",
        "newton",
        functions={
            "repeat": replace(_REPEAT, compute=partial(repeat, takes_permutations=False)),
            "map_replace": Function("[MAP, {keys: MAP, values: MAP}]", None, containers.map_replace),
            "yaql": _YAQL,
            "if": IF,
        },
        condition_functions={
            "get_param": GET_PARAM,
            "equals": Function("[VALUE, VALUE]", Items(2, 2), containers.equals),
            "not": NOT,
            "and": AND,
            "or": OR,
        },
        sections=("conditions",),
        resource_keys=("external_id", "condition"),
        output_keys=("condition",),
        deletion_policies=tuple(map(str.lower, _POLICIES)),
    ),
    Version(
        "2017-02-24",
        "ocata",
        functions={
            "filter": Function("[VALUES_TO_REMOVE, LIST]", Items(2, 2), containers.filter_list),
            "str_replace_strict": replace(_REPLACE, compute=partial(str_replace, strict=True)),
        },
        constraints=("modulo",),
    ),
    Version(
        "2017-09-01",
        "pike",
        functions={
            "repeat": Function(_REPEAT.usage, Keys(("for_each", "template"), ("permutations",), closed=False), repeat),
            "make_url": Function("{scheme: TEXT, host: TEXT, port: NUMBER, path: TEXT, ...}", None, text.make_url),
            "list_concat": Function("[LIST, ...]", None, containers.list_concat),
            "list_concat_unique": Function("[LIST, ...]", None, containers.list_concat_unique),
            "str_replace_vstrict": replace(_REPLACE, compute=partial(str_replace, strict=True, takes_empty=False)),
            "contains": _CONTAINS,
        },
        condition_functions={"yaql": _YAQL, "contains": _CONTAINS},
    ),
    Version("2018-03-02", "queens", parameter_keys=("tags",)),
    Version("2018-08-31", "rocky"),
    Version("2021-04-16", "wallaby", functions={"if": IF_OR_NOTHING}),
)


def _accumulate() -> Iterator[Version]:
    version = Version("")
    for changes in _CHANGES:
        version = version.then(changes)
        yield version


VERSIONS = {name: version for version in _accumulate() for name in (version.date, version.release) if name}
"""By date and by release name, oldest first."""

LATEST = VERSIONS[_CHANGES[-1].date]
