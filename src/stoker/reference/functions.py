"""Describes the versions of the template languages, and their functions."""

from typing import Literal, NamedTuple

from stoker.model.errors import suggest
from stoker.model.refusals import Missing
from stoker.template.cloudformation import CloudFormation
from stoker.template.dialects import BY_DATE, DIALECTS

_BY_FULL_NAME = {f"{key}.{name}": version for key, named in DIALECTS.items() for name, version in named.items()}

_PURPOSES = {
    "get_param": "Gives a parameter's value, or a part of it.",
    "get_resource": "Gives the id of a resource of this template.",
    "get_attr": "Gives a resource's attribute, or a part of it.",
    "get_file": "A function for including a file inline.",  # Heat's API tests ask for these very words.
    "resource_facade": "Gives the metadata or a policy of the resource that holds this stack.",
    "list_join": "Joins the items of lists into one string.",
    "list_concat": "Joins lists into one.",
    "list_concat_unique": "Joins lists into one, without repeats.",
    "str_replace": "Fills the placeholders of a string.",
    "str_replace_strict": "Fills the placeholders of a string, which must have each of them.",
    "str_replace_vstrict": "Fills the placeholders of a string, which must have each, with values that are not empty.",
    "str_split": "Splits a string into a list, or gives one of the pieces.",
    "repeat": "Makes a list by filling a value's placeholders from other lists.",
    "digest": "Gives the hash of a string.",
    "map_merge": "Merges maps. The last one wins.",
    "map_replace": "Renames keys and replaces values in a map.",
    "filter": "Removes values from a list.",
    "make_url": "Builds a URL from its parts.",
    "contains": "Tells whether a list has a value.",
    "yaql": "Evaluates a YAQL expression on some data.",
    "if": "Chooses a value by a condition.",
    "equals": "Tells whether two values are equal.",
    "not": "Holds if a condition does not.",
    "and": "Holds if all of some conditions do.",
    "or": "Holds if any of some conditions does.",
    "Ref": "Gives a resource's id or a parameter's value.",
    "Fn::GetAtt": "Gives a resource's attribute.",
    "Fn::FindInMap": "Gives a value from the template's Mappings.",
    "Fn::If": "Chooses a value by a condition.",
    "Fn::Equals": "Tells whether two values are equal.",
    "Fn::Not": "Holds if a condition does not.",
    "Fn::And": "Holds if all of some conditions do.",
    "Fn::Or": "Holds if any of some conditions does.",
    "Fn::GetAZs": "Lists the availability zones.",
    "Fn::ResourceFacade": "Gives the Metadata or a policy of the resource that holds this stack.",
    "Fn::Join": "Joins the items of a list into one string.",
    "Fn::Split": "Splits a string into a list.",
    "Fn::Replace": "Fills the placeholders of a string.",
    "Fn::Select": "Gives one item of a list or a map.",
    "Fn::Base64": "Gives a string unchanged, since the cloud's API encodes it.",
    "Fn::MemberListToMap": "Turns a flattened list of members into a map.",
}


class Described(NamedTuple):
    full_name: str
    language: Literal["cfn", "hot"]
    aliases: list[str]


def describe_versions() -> list[Described]:
    """Oldest first."""
    return [
        Described(
            f"{it.key}.{it.date}",
            "cfn" if isinstance(it, CloudFormation) else "hot",
            [f"{it.key}.{it.release}"] if it.release else [],
        )
        for it in BY_DATE.values()
    ]


def describe_functions(full_name: str, *, conditions: bool) -> dict[str, str]:
    """What each function of a version is for."""
    if (version := _BY_FULL_NAME.get(full_name)) is None:
        raise Missing(f"unknown template version '{full_name[:80]}'", suggest(full_name[:80], _BY_FULL_NAME))
    return {
        name: _PURPOSES[name] for name in (*version.functions, *(version.condition_functions if conditions else ()))
    }
