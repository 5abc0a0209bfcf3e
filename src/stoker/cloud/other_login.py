"""The login that a Barbican secret holds, in the form that Heat reads."""

import json
from collections.abc import Mapping

from stoker.cloud.errors import LoginFailed
from stoker.model.redacted import Redacted
from stoker.model.sites import SecretLogin

AUTH_TYPES = ("v3applicationcredential", "v3password", "password", "v3token", "token")
"""These call only their `auth_url`. Other plug-ins read local files, or call further addresses."""


class OtherLogin(Redacted, frozen=True):
    auth_type: str
    auth: Mapping[str, str]
    ca_cert: str = ""
    insecure: bool = False

    @classmethod
    def parse(cls, text: str, of: SecretLogin) -> "OtherLogin":
        """No error quotes the text."""
        try:
            given = json.loads(text)
        except (ValueError, RecursionError):
            given = None
        auth = given.get("auth") if isinstance(given, dict) else None
        if not (isinstance(auth, dict) and auth.get("auth_url") and all(isinstance(it, str) for it in auth.values())):
            raise LoginFailed('it is not JSON of the form {"auth_type": "...", "auth": {"auth_url": "...", ...}}')
        if given.get("auth_type") not in AUTH_TYPES:
            raise LoginFailed(f"its auth_type is not supported, only {', '.join(AUTH_TYPES)}")
        return cls(given["auth_type"], auth, of.ca_cert, of.insecure)
