"""Derives, from a deployment's config, the one that its server gets for one action."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from stoker.model.guest_urls import queue_name
from stoker.model.guests import Config
from stoker.resources.base import Context, Properties
from stoker.resources.guests import swift_uploads
from stoker.resources.heat.config import GROUP
from stoker.resources.swift import calls, temp_urls

OWN_PREFIX = "deploy_"
"""Of the inputs that Stoker adds."""


async def derive(context: Context, properties: Properties, source: Config | None, key: str, action: str) -> Config:
    copy, now = context.copy, context.clock.now()
    source = source or Config(key="", name=None, group=GROUP.default, body=None, created=now)
    own = {
        "server_id": properties["server"],
        "action": str(action),
        "stack_id": context.guests.stack_path,
        "resource_name": copy.name,
        "signal_transport": properties["signal_transport"],
        **await _how_to_answer(context, properties["signal_transport"], key),
    }
    given, declared = properties.get("input_values", {}), {entry["name"] for entry in source.inputs}
    inputs = [
        *({**entry, "value": given.get(entry["name"], entry.get("default"))} for entry in source.inputs),
        *(_undeclared(name, value) for name, value in given.items() if name not in declared),
        *(_undeclared(OWN_PREFIX + name, value) for name, value in own.items()),
    ]
    name = properties.get("name") or source.name or copy.physical_name
    return replace(source, key=key, copy=copy.key, name=name, inputs=inputs, created=now)


def answers_of(context: Context) -> str:
    """The container in which a deployment is answered. Each object is named for the derived config that it answers."""
    return f"stoker-answers-{context.id}"


def input_named(part: Any, key: str) -> str | None:
    """NAME, if this part of a structured config is `{KEY: NAME}`."""
    name = part.get(key) if isinstance(part, dict) and len(part) == 1 else None
    return name if isinstance(name, str) else None


def substituted(part: Any, key: str, values: Mapping[str, Any]) -> Any:
    if (name := input_named(part, key)) is not None:
        return values.get(name)
    if isinstance(part, dict):
        return {field: substituted(item, key, values) for field, item in part.items()}
    return [substituted(item, key, values) for item in part] if isinstance(part, list) else part


async def _how_to_answer(context: Context, transport: str, key: str) -> Mapping[str, str]:
    if transport == "NO_SIGNAL":
        return {}
    if transport == swift_uploads.TRANSPORT:
        url = await temp_urls.signed(context, "PUT", answers_of(context), key)
        await context.remember(container=answers_of(context))
        await calls.send(context.cloud, "PUT", answers_of(context))
        return {"signal_id": url, "signal_verb": "PUT"}
    access = await context.guests.access()
    if transport == "CFN_SIGNAL":  # The URL names the derived config, so that it answers no later action.
        return {"signal_id": access.signed_url("signal", Config=key), "signal_verb": "POST"}
    queue = {"queue_id": queue_name(access.credential.key, key)} if transport == "ZAQAR_SIGNAL" else {}
    return access.login | queue | ({"region_name": access.region} if access.region else {})


def _undeclared(name: str, value: Any) -> dict[str, Any]:
    return {"name": name, "description": "", "type": "String", "value": value}
