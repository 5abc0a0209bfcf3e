"""Makes a pair's edits behind Stoker's back."""

from contextlib import suppress
from itertools import starmap

from stoker import InputError

_SHARED_LISTS = {
    ("OS::Nova::Server", "tags"),
    ("OS::Cinder::QoSAssociation", "volume_types"),
    ("OS::Neutron::Net", "dhcp_agent_ids"),
    ("OS::Neutron::Router", "l3_agent_ids"),
}
"""Others may add to these, and that is no drift."""


def changed_by_hand(cloud, before, after):
    """Only if each gives another value, in place, to what the first template sets. Returns each type and property."""
    if before.nested != after.nested or before.resources.keys() != after.resources.keys():
        return frozenset()
    with cloud.meddler() as meddler, suppress(InputError):
        plan = cloud.plan(after, meddler)
        steps = [it for it in plan.changes if it.action != "keep" and not it.holder]
        edits = [(step, it) for step in steps for it in step.diff]
        if not edits or any(it.action != "update" for it in steps) or not all(starmap(_is_declared, edits)):
            return frozenset()
        meddler.apply(plan)
        return frozenset((step.type, it.property) for step, it in edits)
    return frozenset()


def _is_declared(step, edit):
    """An empty value asks for nothing, and neither does a key that a map lacks."""
    if (step.type, edit.property) in _SHARED_LISTS and any(it not in (edit.old or ()) for it in edit.new or ()):
        return False
    return edit.old not in (None, "", []) and not _has_new_key(edit.old, edit.new)


def _has_new_key(old, new):
    if isinstance(old, list) and isinstance(new, list):
        return any(map(_has_new_key, old, new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return False
    return any(key not in old or _has_new_key(old[key], item) for key, item in new.items())
