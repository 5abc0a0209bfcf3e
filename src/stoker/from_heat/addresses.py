"""Takes over the credentials with which guests and alarms call Heat, and says which of them cannot go on."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import parse_qs, urlsplit

from stoker.cloud import Document
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.status import shown_copies
from stoker.from_heat.reader import HeatStack
from stoker.model.errors import Problem
from stoker.model.guests import FROM_HEAT, Config, Credential, Deployment
from stoker.model.paths import join
from stoker.model.records import Copy, Progress
from stoker.model.values import MASK, parts
from stoker.resources.guests.handle import CfnWaitConditionHandle
from stoker.resources.guests.polling import POLLED_HEAT
from stoker.resources.iam.access import AccessKey
from stoker.resources.registry import kind_of
from stoker.resources.roles import Callback

_NO_SECRET_KEY = "000-000-000"
"""What Heat shows for a secret key that it cannot read."""
_SIGNED_URL = re.compile(r"https?://[^\s\"']+[?&]AWSAccessKeyId=[^\s\"']+")


def is_called(copy: Copy) -> bool:
    kind = kind_of(copy)
    return copy.ready and not kind.deploys and kind.callback(copy.properties, "CREATE") is not Callback.NONE


def take_over_addresses(ledger: Ledger, found: HeatStack, export: Document | None) -> Iterator[Problem]:
    """Gives a warning for each resource that is called at Heat's address."""
    secrets = dict(_resource_data(export or {}, ""))
    for path, copy in shown_copies(ledger).items():
        entry, kind = found.objects.get(path, {}), kind_of(copy)
        if copy.ready and kind.deploys:
            _keep_deployment(ledger, copy, entry, found)
        elif is_called(copy):
            if found.name != ledger.root.name and copy.stack == found.id:
                copy = ledger.amend(copy.key, formerly=(f"{found.name}/{found.id}/{copy.name}",))
            yield _take_over(ledger, copy, entry, secrets.get(path, {}))


def _take_over(ledger: Ledger, copy: Copy, entry: Mapping[str, Any], secrets: Document) -> Problem:
    agent = (entry.get("metadata", {}).get("os-collect-config") or {}).get("cfn") or {}
    if agent.get("access_key_id") and agent.get("secret_access_key") not in (None, "", MASK):
        ledger.put(Credential(FROM_HEAT + agent["access_key_id"], copy.key, agent["secret_access_key"]))
        ledger.amend(copy.key, data={**copy.data, POLLED_HEAT: True})
        return _if_routed(copy, str(agent.get("metadata_url")))
    if copy.kind == AccessKey.name:
        return _take_over_key(ledger, copy)
    urls = _signed_urls(entry)
    queries = [parse_qs(urlsplit(it).query) for it in urls]
    signatures = tuple(it for query in queries for it in query.get("Signature", ()))
    key, secret = secrets.get("access_key"), secrets.get("secret_key")
    if key and secret:
        ledger.put(Credential(FROM_HEAT + key, copy.key, secret, signatures))
        return _if_routed(copy, urls[0] if urls else "")
    if urls:  # Heat gives every caller the same one.
        ledger.put(Credential(FROM_HEAT + queries[0]["AWSAccessKeyId"][0], copy.key, "", signatures))
        return _if_routed(copy, urls[0])
    if isinstance(kind_of(copy), CfnWaitConditionHandle):
        return _cut_off(ledger, copy, "Heat reveals the key of its URL only if abandon is switched on")
    return _cut_off(ledger, copy, "its guest logs in to Keystone as a user whom Heat deletes with the stack")


def _take_over_key(ledger: Ledger, copy: Copy) -> Problem:
    if (secret := copy.attributes.get("SecretAccessKey")) in (None, "", MASK, _NO_SECRET_KEY):
        return _cut_off(ledger, copy, "Heat has not revealed its secret key")
    ledger.put(Credential(f"{FROM_HEAT}{copy.id}", copy.key, str(secret)))
    return _if_routed(copy, "")


def _keep_deployment(ledger: Ledger, copy: Copy, entry: Mapping[str, Any], found: HeatStack) -> None:
    """Its server must go on seeing the config that it has run: some agents undo what is no longer listed."""
    if not (shown := entry.get("deployment")) or not (server := ledger.with_id(shown["server_id"])):
        return
    listed = found.objects.get(server.path, {}).get("metadata", {}).get("deployments") or ()
    if config := next((it for it in listed if it.get("id") == shown["config_id"]), None):
        own: dict[str, Any] = {"copy": copy.key, "created": copy.created}
        written = {name: config[name] for name in ("inputs", "outputs", "options") if config.get(name)}
        written |= {"name": config["name"], "group": config["group"], "body": config["config"]}
        ledger.put(Config(key=config["id"], **written, **own))
        ran = {"action": shown["action"], "output_values": shown["output_values"], "progress": Progress.COMPLETE}
        ledger.put(Deployment(key=shown["id"], server=shown["server_id"], config=config["id"], **ran, **own))


def _signed_urls(entry: Mapping[str, Any]) -> list[str]:
    """Those of the resource itself are its id or its attributes. What an object shows may be another's."""
    notes = entry.get("notes") or {}
    texts = parts([entry.get("id"), *(notes.get(it) for it in ("alarm_url", "AlarmUrl", "signal"))])
    return [url for text in texts if isinstance(text, str) for url in _SIGNED_URL.findall(text)]


def _resource_data(stack: Document, holder: str) -> Iterator[tuple[str, Document]]:
    for name, resource in (stack.get("resources") or {}).items():
        yield join(holder, name), resource.get("resource_data") or {}
        yield from _resource_data(resource, join(holder, name))


def _if_routed(copy: Copy, url: str) -> Problem:
    address = urlsplit(url)
    message = f"{copy.path} is called at Heat's address" + f", {address.scheme}://{address.netloc}" * bool(url)
    has_webhook = kind_of(copy).callback(copy.properties, "CREATE") is Callback.WEBHOOK
    also = ", and the stack's owner has made a request to that" * has_webhook
    return Problem(message, hint=f"That goes on working once the address is routed to `stoker serve`{also}.")


def _cut_off(ledger: Ledger, copy: Copy, why: str) -> Problem:
    hint = (
        f"`stoker heal {ledger.root.name} {copy.path} --server URL` gives it Stoker's address by replacing it. "
        "Read that plan first: a server that is replaced with it loses its disk."
    )
    return Problem(f"{copy.path} cannot be called once Heat's stack is retired: {why}", hint=hint)
