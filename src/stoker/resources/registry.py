"""Finds a type by its name. A type's module is imported only when a template uses it.

Each package here has a table, `TYPES`, from the names of its types to their modules. A type's class is named like the
last part of the type's name, unless the table says `module:Class`.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pkgutil import iter_modules, resolve_name

from stoker import resources
from stoker.model.changes import Disruption
from stoker.model.errors import InputError, Problem
from stoker.model.records import Copy
from stoker.resources.base import ResourceType
from stoker.resources.holder import HolderType, TemplateResource
from stoker.resources.unsupported import RETIRED

ENTRY_POINTS = "stoker.resources"
TEMPLATE_RESOURCE = TemplateResource()
_LONGEST_NAME = 100


@cache
def find_type(name: str) -> ResourceType | None:
    # Most types are in the package that their name gives, so trying that first saves importing the others.
    likeliest_first = sorted(_packages(), key=lambda package: f"::{package}::" not in name.lower())
    if package := next((package for package in likeliest_first if name in _table(package)), None):
        module, _, title = _table(package)[name].partition(":")
        declared = getattr(import_module(f"stoker.resources.{package}.{module}"), title or name.rpartition("::")[2])
    elif name in _plug_ins():
        return _plug_in(name)
    elif name in RETIRED:
        from stoker.resources.heat.none import retired

        declared = retired(name)
    else:
        return None
    kind: ResourceType = declared()
    return kind


def is_type(name: str) -> bool:
    return find_type(name) is not None


def kind_of(copy: Copy) -> ResourceType:
    kind = TEMPLATE_RESOURCE if copy.kind == TEMPLATE_RESOURCE.name else find_type(copy.kind)
    if kind is None:
        raise InputError(Problem(f"{copy.path}: the type {copy.kind} is not installed", hint="Install its plug-in."))
    return kind


def is_holder(copy: Copy) -> bool:
    return isinstance(kind_of(copy), HolderType)


def holds_data(copy: Copy) -> bool:
    """In the cloud, or as a secret that only its record has."""
    return kind_of(copy).loss_of(copy) is Disruption.DATA_LOSS


def built_in_names() -> list[str]:
    return sorted(name for package in _packages() for name in _table(package))


def type_names() -> list[str]:
    return sorted({*built_in_names(), *RETIRED, *_plug_ins()})


def usable_types() -> dict[str, ResourceType]:
    """Every type, but for those of broken plug-ins."""
    found = {}
    for name in type_names():
        with suppress(InputError):
            found[name] = find_type(name)
    return {name: kind for name, kind in found.items() if kind}


def nearest_type(name: str, among: Iterable[str]) -> str | None:
    """Compares last parts first, as nearly all names begin alike."""
    from difflib import get_close_matches

    by_tail = defaultdict(list)
    for known in among:
        if known not in RETIRED:
            by_tail[known.rpartition("::")[2].lower()].append(known)
    tails = get_close_matches(name.rpartition("::")[2].lower(), by_tail, n=1, cutoff=0.7)
    return get_close_matches(name[-_LONGEST_NAME:], by_tail[tails[0]], n=1, cutoff=0)[0] if tails else None


def suggest_type(name: str) -> str:
    if near := nearest_type(name, type_names()):
        return f"Did you mean '{near}'?"
    return "`stoker types` lists the types; an environment's resource_registry can map others."


def _plug_in(name: str) -> ResourceType:
    target = _plug_ins()[name]
    try:
        kind = resolve_name(target)()
        if not isinstance(kind, ResourceType):
            raise TypeError("it is not a subclass of ResourceType")
        if kind.name != name:
            raise ValueError(f"its name is '{kind.name}'")
    except Exception as error:  # Its code may raise anything.
        message = f"the plug-in {target}, for the type {name}, cannot be used: {error}"
        raise InputError(Problem(message, hint="Mend it, or uninstall it.")) from error
    return kind


@cache
def _packages() -> list[str]:
    return [module.name for module in iter_modules(resources.__path__) if module.ispkg]


@cache
def _table(package: str) -> dict[str, str]:
    table: dict[str, str] = import_module(f"stoker.resources.{package}").TYPES
    return table


@cache
def _plug_ins() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
