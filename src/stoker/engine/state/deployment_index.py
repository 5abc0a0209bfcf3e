"""What the store holds for a server to run, whichever stack or caller has asked for it."""

from collections.abc import Callable, Mapping
from typing import Any

from stoker.model.guests import Config, Deployment
from stoker.model.records import Copy, Root
from stoker.resources.guest_protocol import Polled
from stoker.resources.heat.config import config_document
from stoker.store import LOCAL, Projects, Store

_POINTER = "polled:"


def jobs_of(store: Store, projects: set[str], server: str) -> list[Mapping[str, Any]]:
    """The configs that these projects deploy to a server, in the order of their names, in which it runs them."""
    deployments = [found for project in sorted(projects) for found in store.search(project, Deployment, server=server)]
    configs = (it for root, each in deployments for _, it in store.search(root.project, Config, key=each.config))
    in_order = sorted(configs, key=lambda config: (config.name or "", config.created, config.key))
    return [config_document(config) for config in in_order]


def jobs_for(store: Store, root: Root, server: str) -> list[Mapping[str, Any]]:
    """Whoever has the state may deploy to any server in it."""
    return jobs_of(store, {root.project, LOCAL}, server)


def pointer_to(server: Copy) -> Config:
    """Copies are not indexed by id, and configs are: this empty one leads to a server that polls Swift."""
    return Config(key=f"{_POINTER}{server.id}", copy=server.key, name=None, group="", body=None, created=server.created)


def is_pointer(key: str) -> bool:
    return key.startswith(_POINTER)


def polled(store: Store, server: str, is_own: Callable[[Root], bool]) -> Polled | None:
    """None unless a root that `is_own` has the server, and it polls Swift."""
    for root, pointer in store.search(Projects.ALL, Config, key=_POINTER + server):
        if is_own(root):
            with store.reading(root) as rows:
                copy = rows.record(Copy, pointer.copy or "")
            if copy:
                return Polled(root, copy, jobs_for(store, root, server))
    return None
