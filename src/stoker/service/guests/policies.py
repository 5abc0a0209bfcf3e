"""Which resources a call that is signed with an `AWS::IAM::AccessKey` may describe."""

from stoker.model.records import Copy, Root
from stoker.resources.iam.access import AccessPolicy, is_user_of
from stoker.store import Transaction


def allowed_resource(rows: Transaction, root: Root, key: Copy, name: str) -> Copy | None:
    """The resource of this name in the key's stack, if every policy of the key's user allows it."""
    users = rows.copies_with_ids([key.properties.get("UserName", "")])
    user = next((it for it in users if is_user_of(key, it)), None)
    if user is None or root.is_suspended(user.path):  # Heat disables the users of a suspended stack.
        return None
    policies = [it for it in user.properties.get("Policies", ()) if not isinstance(it, dict)]
    copies = [it for it in rows.copies_at(key.stack, {name, *map(str, policies)}) if not it.is_aside]
    in_force = {it.name: it.properties for it in copies if it.kind == AccessPolicy.name and it.current}
    if not all(name in in_force.get(str(it), {}).get("AllowedResources", ()) for it in policies):
        return None
    # A server that is being made reads its metadata before its copy is the current one.
    named = (it for it in copies if it.name == name)
    return max(named, key=lambda it: (not (it.ready or it.error), it.current, it.serial), default=None)
