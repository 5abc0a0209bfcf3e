"""A resource's metadata as its guest reads it: the template's, and what Stoker adds."""

from collections.abc import Mapping
from typing import Any

from stoker.engine.ledger import kind_of
from stoker.model.guests import Config, Deployment, Signal
from stoker.model.records import Copy, Root
from stoker.resources.guests.handle import Handle
from stoker.resources.heat.config import config_document
from stoker.service.stacks import LOCAL
from stoker.store import Store


def metadata_of(store: Store, root: Root, copy: Copy) -> Mapping[str, Any]:
    kind = kind_of(copy)
    if isinstance(kind, Handle):
        with store.reading(root) as rows:
            return kind.as_metadata(rows.records(Signal, copy=copy.key))
    metadata = kind.metadata(copy)
    if "deployments" in metadata and copy.id:
        # Whoever has the state may deploy to any server in it.
        return {**metadata, "deployments": jobs_of(store, {root.project, LOCAL}, copy.id)}
    return metadata


def jobs_of(store: Store, projects: set[str], server: str) -> list[Mapping[str, Any]]:
    """The configs that these projects deploy to a server, in the order of their names, in which it runs them."""
    deployments = [found for project in sorted(projects) for found in store.search(project, Deployment, server=server)]
    configs = (it for root, each in deployments for _, it in store.search(root.project, Config, key=each.config))
    return [
        config_document(config) for config in sorted(configs, key=lambda config: (config.name or "", config.created))
    ]
