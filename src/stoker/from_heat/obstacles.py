"""What forbids a retirement, whether by abandon or by a retaining update."""

from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from stoker.from_heat.heat_stacks import LiveStack
from stoker.from_heat.reader import UPDATE_MAY_REPLACE
from stoker.model.errors import Problem, listed
from stoker.model.paths import join

LEAVE_IT = "Until then, neither update nor delete the stack in Heat: that would change or delete the objects."
_NO_OBJECT = ("INIT_COMPLETE", "DELETE_COMPLETE")


def obstacles(stack: LiveStack, known_ids: Collection[str]) -> Iterator[Problem]:
    """`known_ids` has every physical id that Stoker's stack has, or has had."""
    # An abandon that overtakes another operation can lose its flag inside Heat, and then deletes the objects.
    if stack.status.endswith("IN_PROGRESS"):
        yield Problem(f"{stack.label} is {stack.status} in Heat", hint="Wait for that to end.")
    if stack.snapshots:
        message = f"Heat would delete the images and backups of {stack.label}'s snapshots: {listed(stack.snapshots)}"
        hint = "Copy what you need of them. Then `openstack stack snapshot delete` deletes each for good."
        yield Problem(message, hint=hint)
    for name, resource in stack.resources.items():
        path, status, physical_id = (
            join(stack.path, name),
            resource["resource_status"],
            resource["physical_resource_id"],
        )
        if status.endswith("IN_PROGRESS"):
            yield Problem(f"{path} is {status} in Heat", hint="Wait for that to end.")
        elif physical_id and physical_id not in known_ids and status not in _NO_OBJECT:
            message = f"Heat has made {path} since the import, and no stack would own it"
            hint = (
                f"Take it with `stoker adopt`, or start the import afresh as docs/how-to/from-heat.md says. {LEAVE_IT}"
            )
            yield Problem(message, hint=hint)
        if hooks := sorted(setting(stack, name, "hooks") & {"pre-delete", "post-delete"}):
            hint = f"Take the hook out of the stack's environment in Heat. {UPDATE_MAY_REPLACE}"
            yield Problem(f"{path} has a {hooks[0]} hook, at which Heat would stop", hint=hint)


def setting(stack: LiveStack, name: str, key: str) -> set[str]:
    """A resource's `hooks` or `restricted_actions` in Heat."""
    entries = (it for pattern, it in stack.registry.items() if isinstance(it, dict) and fnmatchcase(name, pattern))
    values = (entry.get(key) for entry in entries)
    return {word for it in values if isinstance(it, str | list) for word in ([it] if isinstance(it, str) else it)}
