"""What the sandbox raises."""

NOT_COPIED = 424
"""The status of a read of something that another cloud has, and its copy has not. No service uses it."""


class SandboxError(Exception):
    """The sandbox itself cannot do what was asked. A service's refusal is a reply, not this."""


class ReplyLost(Exception):
    """An injected fault swallowed the reply. The work may have been done, or may be done later."""


class Refusal(Exception):
    """A service says no. The request's writes are undone, and this becomes an error document."""

    def __init__(self, status: int, message: str, name: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.name = name  # Only Neutron names its errors.


def not_copied(what: str) -> Refusal:
    return Refusal(NOT_COPIED, f"{what} is not copied")


def not_found(kind: str, ref: str, status: int = 404) -> Refusal:
    noun = kind.replace("_", " ")
    return Refusal(status, f"{noun.capitalize()} {ref} could not be found.", f"{noun.title()}NotFound".replace(" ", ""))
