"""A resource's metadata as its guest reads it: the template's, and what Stoker adds."""

from collections.abc import Mapping
from typing import Any

from stoker.engine.state.deployment_index import configs_for_server
from stoker.model.guests import Signal
from stoker.model.records import Copy, Root
from stoker.resources.guests.handle import Handle
from stoker.resources.registry import kind_of
from stoker.store import Store


def metadata_of(store: Store, root: Root, copy: Copy) -> Mapping[str, Any]:
    kind = kind_of(copy)
    if isinstance(kind, Handle):
        with store.reading(root) as rows:
            return kind.as_metadata(rows.records(Signal, copy=copy.key))
    metadata = kind.metadata(copy)
    if "deployments" in metadata and copy.id:
        return {**metadata, "deployments": configs_for_server(store, root, copy.id)}
    return metadata
