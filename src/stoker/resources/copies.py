"""Questions about a recorded copy that its type's declarations answer."""

from collections.abc import Mapping, Sequence

from stoker.model.ids import looks_like_uuid
from stoker.model.masking import long_texts
from stoker.model.records import Copy
from stoker.model.values import Value, parts, reveal
from stoker.resources.holder import OWN_REFERENCE
from stoker.resources.registry import holds_data, is_holder, kind_of


def is_replaced_if_broken(copy: Copy) -> bool:
    declared = kind_of(copy).replace_if_broken
    return not copy.ready or (not holds_data(copy) if declared is None else declared)


def parents_of(copy: Copy) -> list[str]:
    """The ids of the objects that it cannot be without, as a route its router. What holds data outlives those."""
    kind = kind_of(copy)
    if not kind.service or holds_data(copy):
        return []
    needed = [copy.properties.get(name) for name, declared in kind.properties.items() if declared.required]
    return [it for it in parts(needed) if isinstance(it, str) and it in copy.uses]


def secrets_of(copy: Copy) -> list[Value]:
    declared = kind_of(copy).attributes
    attributes = [value for name, value in copy.attributes.items() if name in declared and declared[name].secret]
    # In a map of settings, the plain words are not what is secret.
    attributes = [long_texts(value) if isinstance(value, dict) else value for value in attributes]
    return [*(copy.id if copy.external else copy.properties.get(name) for name in copy.secrets), *attributes]


def can_turn_up(copy: Copy) -> bool:
    """Whether a missing object could be recognised if it came back, so that its record is worth keeping."""
    return copy.ready and has_own_id(copy)


def has_own_id(copy: Copy) -> bool:
    """Whether its object can be told from a successor's. A link or a reused name cannot."""
    kind = kind_of(copy)
    if not (copy.id and kind.service) or kind.attachment or copy.external:
        return False
    is_given = copy.id in copy.uses or copy.id in copy.properties.values()
    return holds_data(copy) or (looks_like_uuid(copy.id) and not is_given)


def references(copy: Copy) -> list[str]:
    """The ids that a template, or a caller, may know it by."""
    own = copy.attributes.get(OWN_REFERENCE) if is_holder(copy) else copy.ready and kind_of(copy).reference(copy)
    return [reference for reference in (copy.id, reveal(own)) if isinstance(reference, str)]


def feeds_an_attribute(copy: Copy, part: str) -> bool:
    """Whether an attribute depends on this part of the definition."""
    kind = kind_of(copy)
    declared = (kind.attribute(name, copy.properties) for name in kind.attributes)
    return any(it and part in (it.depends or ()) for it in declared)


def updated_attributes(
    copy: Copy, properties: Mapping[str, Value], written: Sequence[str], reported: Mapping[str, Value]
) -> dict[str, Value]:
    """Only those that depend on what was written may change, or the copy's readers would do more than planned."""
    declared = {name: kind_of(copy).attribute(name, properties) for name in {**copy.attributes, **reported}}
    altered = {name for name, it in declared.items() if it and it.depends_on(written)}
    kept = {name: value for name, value in copy.attributes.items() if name not in altered}
    fetched_again = {name for name, it in declared.items() if it and it.on_demand}
    return kept | {name: value for name, value in reported.items() if name in altered - fetched_again}
