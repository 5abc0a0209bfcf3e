"""What each member of an instance group was launched from.

The group records this, because a member can outlive its launch configuration.
"""

from collections.abc import Mapping, Sequence

from stoker.model.errors import InputError
from stoker.model.redacted import Redacted
from stoker.model.values import Value, conceal, is_known, is_secret, reveal
from stoker.resources.autoscaling.launch_configuration import LaunchConfiguration, copied, for_instance
from stoker.resources.base import METADATA, Properties
from stoker.resources.declaring import is_new_id
from stoker.resources.holder import Opening
from stoker.resources.holder_notes import ChildNotes, LaunchNote

CONFIGURATION = "LaunchConfigurationName"


class Launch(Redacted, frozen=True):
    source: Value
    """The id of a launch configuration or a server. Any change to a configuration gives it a new one."""
    given: Mapping[str, Value]
    """An instance's properties, and its metadata under `METADATA`."""

    @property
    def properties(self) -> Properties:
        return {name: value for name, value in self.given.items() if name != METADATA}


def noted(notes: ChildNotes) -> list[tuple[Launch, list[str]]]:
    """The recorded launches, each with the names of its members."""
    return [(_from_note(note), note["members"]) for note in notes.launches]


def as_notes(launches: Sequence[tuple[Launch, list[str]]]) -> list[LaunchNote]:
    """The launches in their stored form. One that is not known yet is left out, so its members count as having none."""
    return [
        {
            "source": launch.source,
            "given": reveal(dict(launch.given)),
            "secrets": [name for name, value in launch.given.items() if is_secret(value)],
            "members": members,
        }
        for launch, members in launches
        if is_known([launch.source, dict(launch.given)])
    ]


def current(opening: Opening) -> Launch | None:
    """What a new member gets, or None if nothing can be told of that yet."""
    reference = reveal(opening.properties.get(CONFIGURATION))
    source = reference or reveal(opening.properties.get("InstanceId"))
    if earlier := next((launch for launch, _ in noted(opening.notes) if launch.source == source), None):
        return earlier
    if not reference:
        return Launch(source, copied(opening.properties)) if source else None
    peer = opening.around.peer(reference)
    if peer and peer.kind == LaunchConfiguration.name:
        return Launch(source, {**for_instance(peer.properties), METADATA: peer.metadata})
    if is_known(reference) or (peer and is_new_id(reference)):
        hint = "Give it with Ref or get_resource, not by its name."
        raise InputError(opening.problem(CONFIGURATION, f"{CONFIGURATION} is no launch configuration here", hint))
    return None


def kept(opening: Opening, names: Sequence[str], latest: Launch) -> list[tuple[Launch, list[str]]]:
    """The earlier launches, each with those of these members that stay as they are."""
    existing = opening.members()
    staying = {name for name in names if name in existing and existing[name].made and not existing[name].marked}
    found = ((launch, [name for name in members if name in staying]) for launch, members in noted(opening.notes))
    return [(launch, members) for launch, members in found if members and launch.source != latest.source]


def _from_note(note: LaunchNote) -> Launch:
    given = {name: conceal(value) if name in note["secrets"] else value for name, value in note["given"].items()}
    return Launch(note["source"], given)
