"""Fills in a hidden parameter that an import left unknown, once an input gives it. That changes no resource."""

from collections.abc import Mapping
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from stoker.engine.state.ledger import Ledger
from stoker.model.placeholders import filled_in, unknown_names
from stoker.model.records import Record, Root
from stoker.model.values import reveal
from stoker.template import Bundle

S = TypeVar("S", bound=Struct)

_OF_A_COPY = ("properties", "metadata", "attributes", "live", "data")


def newly_given(root: Root, bundle: Bundle | None) -> dict[str, str]:
    if not (root.unknown_parameters and bundle):
        return {}
    environment = bundle.environment
    given = reveal({**environment.parameter_defaults, **environment.parameters})
    known = (it for it in root.unknown_parameters if isinstance(given.get(it), str | int | float))
    return {name: str(given[name]) for name in known if not unknown_names(given[name])}


def with_values(ledger: Ledger, values: Mapping[str, str]) -> tuple[Root, list[Record]]:
    """The root, and the records that change."""
    ledger.read_all()
    pairs: list[tuple[Record, Record]] = [(it, _filled(it, values, *_OF_A_COPY)) for it in ledger.copies.values()]
    pairs += ((it, _filled(it, values, "body", "inputs", "options")) for it in ledger.configs.values())
    unknown = tuple(it for it in ledger.root.unknown_parameters if it not in values)
    root = replace(_filled(ledger.root, values, "parameters", "outputs"), unknown_parameters=unknown)
    return root, [new for old, new in pairs if new != old]


def record_newly_given(ledger: Ledger, bundle: Bundle | None) -> None:
    if values := newly_given(ledger.root, bundle):
        root, records = with_values(ledger, values)
        ledger.amend_root(**asdict(root))
        for record in records:
            ledger.put(record)


def _filled(record: S, values: Mapping[str, str], *fields: str) -> S:
    return replace(record, **{name: filled_in(getattr(record, name), values) for name in fields})
