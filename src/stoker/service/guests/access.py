"""Checks a guest's credential, which gives access to one resource: its metadata and its signals.

An access key reads the metadata of other resources instead: see `policies.py`.
"""

import hmac
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from stoker.model.clock import Clock
from stoker.model.guest_urls import ACCESS_KEY, signature_of, token_of
from stoker.model.guests import FROM_HEAT, Credential
from stoker.model.limits import Limits
from stoker.model.masking import shown_id
from stoker.model.records import Copy, Outline, Root, Verb
from stoker.model.refusals import Denied, NotSupported, Unauthenticated
from stoker.resources.iam.access import AccessKey
from stoker.resources.registry import kind_of
from stoker.resources.roles import Callback
from stoker.service.common.views import Address
from stoker.service.guests.metadata import metadata_of
from stoker.service.guests.policies import allowed_resource
from stoker.service.guests.signals import store_signal
from stoker.store import Projects, Store

Proofs: TypeAlias = Callable[[Credential], Iterable[str]]
"""Gives those that are valid for a credential."""

_HEATS_KEY = re.compile("[0-9a-z]{32}")
_UNKNOWN = "the credential is wrong, or its resource is gone"


class Guest(Struct, frozen=True):
    """A guest whose credential has been checked."""

    root: Root
    copy: Copy
    credential: Credential
    stack: Address

    @property
    def token(self) -> str:
        return token_of(self.credential)

    @property
    def region(self) -> str:
        return self.root.account[1] if self.root.account else ""

    @property
    def physical_id(self) -> str | None:
        return shown_id(self.copy)

    def require(
        self,
        *,
        project: str | None = None,
        stack: str | None = None,
        stack_id: str | None = None,
        resource: str | None = None,
    ) -> None:
        """Whatever a request names must be the guest's own. `stack` is a name or an id."""
        places = [(self.stack.name, self.stack.id, self.copy.name), *(it.rsplit("/", 2) for it in self.copy.formerly)]
        if project not in (None, self.stack.project) or not any(
            stack in (None, its_stack, its_id) and stack_id in (None, its_id) and resource in (None, name)
            for its_stack, its_id, name in places
        ):
            raise Denied("this credential is for another resource")


def is_guest_token(token: str | None) -> bool:
    return bool(token and ACCESS_KEY.match(token))


class GuestService(Struct, frozen=True):
    """Any thread may call it, and every method blocks."""

    store: Store
    clock: Clock
    limits: Limits
    wake: Callable[[Root], None]
    act: Callable[[Root, Copy, Any], None] | None = None
    """Acts on a call to a webhook, which only a server can."""

    def by_token(self, token: str) -> Guest:
        return self.by_proof(token.partition("-")[0], token, lambda credential: [token_of(credential)])

    def by_password(self, user: str, password: str) -> Guest:
        return self.by_proof(user, password, lambda credential: [credential.secret])

    def by_signed_url(self, path: str, query: Mapping[str, str], as_in_heat: Proofs = lambda _: ()) -> Guest:
        """`path` follows `/v1/`, unquoted. `as_in_heat` gives the signatures that Heat would have made for the URL."""
        signed = {name: value for name, value in query.items() if name != "Signature"}
        key, signature = query.get("AWSAccessKeyId", ""), query.get("Signature", "")
        with suppress(Unauthenticated):
            return self.by_proof(key, signature, lambda credential: [signature_of(credential, path, signed)])
        return self._by_heats_key(key, signature, lambda it: [*it.signatures, *(as_in_heat(it) if it.secret else ())])

    def by_signed_request(self, key: str, signature: str, expected: Proofs) -> Guest:
        with suppress(Unauthenticated):
            return self.by_proof(key, signature, expected)
        return self._by_heats_key(key, signature, lambda it: expected(it) if it.secret else ())

    def by_proof(self, key: str, proof: str, expected: Proofs) -> Guest:
        """`proof` is a token, a password or a signature."""
        if not ACCESS_KEY.fullmatch(key):
            raise Unauthenticated(_UNKNOWN)
        return self._guest(key, proof, expected)

    def _by_heats_key(self, key: str, signature: str, expected: Proofs) -> Guest:
        """Such a credential came with an import, and is good only for signatures."""
        if not _HEATS_KEY.fullmatch(key):
            raise Unauthenticated(_UNKNOWN)
        return self._guest(FROM_HEAT + key, signature, expected)

    def _guest(self, key: str, proof: str, expected: Proofs) -> Guest:
        for root, credential in self.store.search(Projects.ALL, Credential, key=key):
            if any(hmac.compare_digest(proof.encode(errors="replace"), it.encode()) for it in expected(credential)):
                with self.store.reading(root) as rows:
                    if copy := rows.record(Copy, credential.copy):
                        outline = rows.record(Outline, copy.stack)
                        project = root.account[0] if root.account else root.project
                        return Guest(root, copy, credential, Address(project, (outline or root).name, copy.stack))
        raise Unauthenticated(_UNKNOWN)

    def described(self, guest: Guest, stack: str, resource: str) -> Guest:
        """The guest, as that of the resource which it asks for. Only an access key can ask for another than its own."""
        if guest.copy.kind != AccessKey.name:
            guest.require(stack=stack, resource=resource)
            return guest
        guest.require(stack=stack)
        with self.store.reading(guest.root) as rows:
            if copy := allowed_resource(rows, guest.root, guest.copy, resource):
                return replace(guest, copy=copy)
        raise Denied("the stack has no such resource that this access key may read")

    def metadata(self, guest: Guest) -> Mapping[str, Any]:
        return metadata_of(self.store, guest.root, guest.copy)

    def signal(self, guest: Guest, body: Any, *, config: str | None = None) -> None:
        """`config` is the `Config` of a signed URL's query."""
        self.deliver(guest.root, guest.copy, body, config)

    def deliver(self, root: Root, copy: Copy, body: Any, config: str | None = None) -> None:
        """The signal is committed when this returns."""
        if kind_of(copy).callback(copy.properties, Verb.CREATE) is Callback.WEBHOOK:
            if self.act is None:
                raise NotSupported("only a server acts on a webhook", "Run `stoker serve` at this address.")
            self.act(root, copy, body)
            return
        self.store_signals(root, copy, [body], config)

    def store_signals(self, root: Root, copy: Copy, bodies: Iterable[Any], config: str | None) -> None:
        """All of them or none, so that a guest can send them again after a refusal."""
        with self.store.writing(root) as rows:
            if rows.record(Copy, copy.key) is None:
                raise Unauthenticated(_UNKNOWN)
            for body in bodies:
                store_signal(rows, copy, body, self.clock.now(), self.limits, config)
        self.wake(root)
