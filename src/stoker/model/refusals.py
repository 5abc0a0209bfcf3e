"""Why a request is turned down, beyond bad input."""

from stoker.model.errors import InputError, Problem
from stoker.model.records import Root, Verb


class Refusal(InputError):
    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(Problem(message, hint=hint))


class Unauthenticated(Refusal):
    """The token is missing or bad."""


class Denied(Refusal):
    """The caller lacks a role."""


class Missing(Refusal):
    """No such thing, or none that the caller may know of."""


class NameTaken(Refusal):
    pass


class Busy(Refusal):
    """Another operation is in the way."""


class InProgress(Busy):
    """It says which operation."""

    def __init__(self, stack: str, verb: Verb, who: str, hint: str = "Wait for that to end.") -> None:
        super().__init__(f"the stack {stack} is busy: {who}", hint)
        self.stack = stack
        self.verb = verb


class NotSupported(Refusal):
    """Not on this server, or not in the stack's present state."""


class Damaged(Refusal):
    """One of a stack's records cannot be read. `root` is the stack as a list shows it: failed, with the reason."""

    def __init__(self, message: str, hint: str, root: Root) -> None:
        super().__init__(message, hint)
        self.root = root


class Unavailable(Refusal):
    """Keystone, the state or the queue does not answer."""
