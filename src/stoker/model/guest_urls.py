"""How a guest reaches its one resource: the addresses, tokens and signatures that its credential comes to."""

import hmac
import re
from collections.abc import Mapping
from random import Random
from urllib.parse import quote, urlencode

from msgspec import Struct

from stoker.model.guests import Credential
from stoker.model.values import MASK

ACCESS_KEY = re.compile(r"guest[0-9a-f]{27}")
"""It stands in every token and signed URL, which is how a plan tells who reports to whom."""

_CREDENTIAL = re.compile(rf"({ACCESS_KEY.pattern}|secret[0-9a-f]{{40}}|(?<=temp_url_sig=))[^\s'\"]*")


def new_credential(random: Random, copy: str) -> Credential:
    return Credential(f"guest{random.getrandbits(108):027x}", copy, f"secret{random.getrandbits(160):040x}")


def without_credentials(text: str) -> str:
    """A guest's text, which may quote its own script, with any token, password or URL's signature masked."""
    return _CREDENTIAL.sub(MASK, text)


def token_of(credential: Credential) -> str:
    return f"{credential.key}-{_digest(credential, 'token')}"


def signature_of(credential: Credential, path: str, query: Mapping[str, str]) -> str:
    """Of a URL that Stoker issues. `path` follows `/v1/`, unquoted. The host is left out, as a proxy may change it."""
    return _digest(credential, f"{path}?{urlencode(sorted(query.items()))}")


def queue_name(key: str, config: str | None = None) -> str:
    """Of a guest's queue. A deployment's names the derived config, so that it answers no later action."""
    return f"{key}-{config}" if config else key


def in_queue_name(name: str) -> tuple[str, str | None]:
    """The credential's key, and the config."""
    key, _, config = name.partition("-")
    return key, config or None


class Access(Struct, frozen=True, kw_only=True):
    url: str
    """The public one, without `/v1`."""
    project: str
    region: str
    stack_name: str
    stack: str
    resource: str
    credential: Credential

    @property
    def token(self) -> str:
        return token_of(self.credential)

    @property
    def stack_path(self) -> str:
        return f"{self.stack_name}/{self.stack}"

    @property
    def auth_url(self) -> str:
        """The little of Keystone that agents log in with: the user id is the key, and the password the secret."""
        return f"{self.url}/identity/v3"

    @property
    def login(self) -> dict[str, str]:
        key, secret = self.credential.key, self.credential.secret
        return {
            "auth_url": self.auth_url,
            "username": key,
            "user_id": key,
            "password": secret,
            "project_id": self.project,
        }

    @property
    def cfn_url(self) -> str:
        return f"{self.url}/v1/"

    @property
    def signal_url(self) -> str:
        """It needs a token."""
        return self.url + quote(f"/v1/{self.project}/{self._path}/signal")

    def signed_url(self, route: str, **more: str) -> str:
        """`route` is `signal` or `waitcondition`."""
        path = f"{route}/arn:openstack:heat::{self.project}:{self._path}"
        query = {
            "AWSAccessKeyId": self.credential.key,
            "SignatureMethod": "HmacSHA256",
            "SignatureVersion": "2",
            **more,
        }
        signed = urlencode({**query, "Signature": signature_of(self.credential, path, query)})
        return f"{self.url}/v1/{quote(path)}?{signed}"

    @property
    def _path(self) -> str:
        return f"stacks/{self.stack_path}/resources/{self.resource}"


def _digest(credential: Credential, text: str) -> str:
    return hmac.digest(credential.secret.encode(), text.encode(), "sha256").hex()
