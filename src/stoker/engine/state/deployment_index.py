"""Finds the software deployments that a server must run, in any stack or made directly through the API."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from stoker.model.guests import Config
from stoker.model.records import Copy, Root
from stoker.resources.guest_protocol import Polled
from stoker.resources.heat.config import config_document
from stoker.store import LOCAL, Projects, Store

_POINTER = "polled:"


def deployed_configs(store: Store, projects: set[str], server: str) -> list[Mapping[str, Any]]:
    """The configs that these projects deploy to a server. They are sorted by name, the order in which it runs them."""
    configs = (config for project in projects for config in store.deployed(project, server))
    in_order = sorted(configs, key=lambda config: (config.name or "", config.created, config.key))
    return [config_document(config) for config in in_order]


def configs_for_server(store: Store, root: Root, server: str) -> list[Mapping[str, Any]]:
    """Includes the command's stacks, since anyone who can open the state may deploy to any server in it."""
    return deployed_configs(store, {root.project, LOCAL}, server)


def pointer_to(server: Copy) -> Config:
    """An empty config by which to find a server that polls Swift. The store indexes configs by id, but not copies."""
    return Config(key=f"{_POINTER}{server.id}", copy=server.key, name=None, group="", body=None, created=server.created)


def is_pointer(key: str) -> bool:
    return key.startswith(_POINTER)


def polled(store: Store, server: str, is_own: Callable[[Root], bool]) -> Polled | None:
    """None unless the server polls Swift, and belongs to a root that `is_own` accepts."""
    for root, pointer in store.search(Projects.ALL, Config, key=_POINTER + server):
        if is_own(root):
            with store.reading(root) as rows:
                copy = rows.record(Copy, pointer.copy or "")
            if copy:
                return Polled(root, copy, partial(configs_for_server, store, root, server))
    return None
