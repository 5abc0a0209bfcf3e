"""Which login a caller asks for. Nothing here reads a file or imports openstacksdk."""

import os
from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

AskPassword: TypeAlias = Callable[[str], str | None]
"""It is given a prompt, and returns what the user typed, or None if there is no answer."""


class LoginChoice(Struct, frozen=True):
    cloud: str | None = None
    """A cloud of `clouds.yaml`. None is `OS_CLOUD`, or else the cloud that the `OS_*` variables describe."""
    region: str | None = None
    ask_password: AskPassword | None = None

    @property
    def name(self) -> str:
        return self.cloud or os.environ.get("OS_CLOUD") or "envvars"

    @property
    def named_region(self) -> str | None:
        """The region that the caller or `OS_REGION_NAME` names. Without one, `clouds.yaml` decides."""
        return self.region or os.environ.get("OS_REGION_NAME") or None
