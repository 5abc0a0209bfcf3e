"""What a write did to which object, read from the request itself."""

from typing import NamedTuple

MADE, CHANGED, RESTARTED, DISCONNECTED, REBUILT, DELETED = (
    "made",
    "changed in place",
    "restarted",
    "disconnected",
    "rebuilt",
    "deleted",
)
PUT_ASIDE = "stopped, to be kept"
_RESTARTS = dict.fromkeys(("resize", "revertResize", "reboot", "suspend"), RESTARTED)
_ACTIONS = {"rebuild": REBUILT, "os-stop": PUT_ASIDE, **_RESTARTS}


class Effect(NamedTuple):
    deed: str
    id: str
    path: str

    def __str__(self):
        return f"{self.path} was {self.deed}"


def effects_of(write, paths):
    """`paths` has the path of each id. A twin has none, nor has a port that a server's `networks` asked for."""
    known = {**paths, **{it: path for it, (_, path) in write.consent.objects.items()}}
    return [Effect(deed, it, known[it] + suffix) for deed, it, suffix in _deeds(write) if it in known]


def _deeds(write):
    """Each with an object's id, and what is to be added to that object's path."""
    if write.made:
        return [(MADE, write.made, "")]
    if write.deleted:
        return [(DELETED, it, "") for it in write.deleted]
    _, collection, physical_id, part, *_ = *write.path.split("/"), ""
    if part == "os-volume_attachments" and write.method != "PUT":  # See `parts._attached`.
        return [(DISCONNECTED if write.method == "DELETE" else CHANGED, physical_id, "_link")]
    if part == "action":
        return [(_ACTIONS.get(next(iter(write.body)), CHANGED), physical_id, "")]
    loses_a_port = part == "os-interface" and write.method == "DELETE"
    is_redirected = collection == "floatingips" and "port_id" in write.body["floatingip"]
    return [(DISCONNECTED if loses_a_port or is_redirected else CHANGED, physical_id, "")]
