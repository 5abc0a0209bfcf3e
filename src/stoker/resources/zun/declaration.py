"""The properties of a container, and the rules between them."""

import re
from collections.abc import Iterator

from stoker.model.changes import Disruption
from stoker.resources.base import Properties
from stoker.resources.declaring import NAME, changeable, exactly_one, one_of
from stoker.resources.empty_values import default_group
from stoker.resources.schema import Flaw, Property, Shape
from stoker.resources.zun import networks

_RESTART_POLICY = re.compile(r"(no|always|unless-stopped|on-failure(:[^:]*)?)?")
_MOUNT = {
    "mount_path": Property(Shape.STRING, "Where it appears.", required=True),
    "volume_id": Property(Shape.STRING, "A volume to mount.", refers="cinder.volume"),
    "volume_size": Property(Shape.INTEGER, "The GiB of a new one instead, which goes with the container."),
}

PROPERTIES = {
    "name": NAME,
    "image": Property(Shape.STRING, "Its image.", required=True),
    "image_driver": Property(Shape.STRING, "Where that is kept.", constraints=one_of("docker", "glance")),
    "image_pull_policy": Property(
        Shape.STRING, "When that is fetched, for an admin.", constraints=one_of("ifnotpresent", "always", "never")
    ),
    "command": Property(Shape.STRING, "What it runs, split as a shell would."),
    "workdir": Property(Shape.STRING, "Where it runs that."),
    "environment": Property(Shape.MAP, "Its environment variables."),
    "labels": Property(Shape.MAP, "Its labels."),
    "hostname": Property(Shape.STRING, "Its host name."),
    "cpu": changeable(Shape.NUMBER, "How many processors it may use."),
    "memory": changeable(Shape.INTEGER, "Its memory, in MiB."),
    "restart_policy": Property(Shape.STRING, "When it is started again: no, always, unless-stopped or on-failure[:N]."),
    "interactive": Property(Shape.BOOLEAN, "Whether its standard input stays open."),
    "tty": Property(Shape.BOOLEAN, "Whether it has a terminal."),
    "hints": Property(Shape.MAP, "Hints for the scheduler."),
    "security_groups": Property(
        Shape.LIST,
        "Those of its own ports.",
        default=[],
        item=Property(Shape.STRING, refers="neutron.security_group"),
        if_empty=default_group(),
    ),
    "mounts": Property(Shape.LIST, "Its volumes.", item=Property(Shape.MAP, fields=_MOUNT)),
    "networks": changeable(
        Shape.LIST,
        "Its networks; else Zun picks one.",
        disruption=Disruption.RESTART,
        item=Property(Shape.MAP, fields=networks.ENTRY),
    ),
}


def flaws(properties: Properties) -> Iterator[Flaw]:
    policy = properties.get("restart_policy")
    if isinstance(policy, str) and not _RESTART_POLICY.fullmatch(policy):
        hint = "Choose from: no, always, unless-stopped, on-failure, on-failure:N."
        yield Flaw(("restart_policy",), "the restart_policy is unknown", hint)
    for index, mount in _known(properties, "mounts"):
        for flaw in exactly_one(mount, "volume_id", "volume_size"):
            yield Flaw(("mounts", index, *flaw.at), f"mount {index}: {flaw.message}", flaw.hint)
    for index, entry in _known(properties, "networks"):
        yield from networks.flaws(entry, index)


def _known(properties: Properties, name: str) -> list[tuple[int, Properties]]:
    items = properties.get(name)
    return [(index, it) for index, it in enumerate(items) if isinstance(it, dict)] if isinstance(items, list) else []
