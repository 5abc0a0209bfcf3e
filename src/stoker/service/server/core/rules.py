"""Heat's policy rules, by their names, and the one check that every route makes."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from stoker.engine.state.options import Options
from stoker.model.callers import Caller
from stoker.model.refusals import Denied
from stoker.service.server.core.audit import note
from stoker.service.server.core.policy import Role, has_role, is_admin

if TYPE_CHECKING:
    from stoker.service.server.core.policy_file import PolicyFile

_NAMES: dict[Role | None, dict[str, str]] = {
    Role.READER: {
        "actions": "check",
        "build_info": "build_info",
        "events": "index show",
        "resource": "index metadata show signal",
        "software_configs": "index show",
        "software_deployments": "index metadata show",
        "stacks": "detail environment files index list_outputs list_resource_types list_snapshots "
        "list_template_functions list_template_versions lookup preview resource_schema show show_output "
        "show_snapshot template",
    },
    Role.MEMBER: {
        "actions": "cancel_update cancel_without_rollback resume suspend",
        "resource": "mark_unhealthy",
        "software_configs": "create delete",
        "software_deployments": "create delete update",
        "stacks": "abandon create delete delete_snapshot export generate_template preview_update preview_update_patch "
        "restore_snapshot snapshot update update_no_change update_patch validate_template",
    },
    Role.ADMIN: {"service": "index", "stacks": "global_index"},
    None: {"software_configs": "global_index"},
}

DEFAULT_ROLES: dict[str, Role | None] = {
    f"{scope}:{action}": role
    for role, scopes in _NAMES.items()
    for scope, actions in scopes.items()
    for action in actions.split()
}
"""The role that each rule needs, unless a policy file says otherwise. With None, nobody passes."""


class Policy:
    def __init__(self, file: "PolicyFile | None" = None) -> None:
        self._file = file

    @classmethod
    def from_file(cls, path: str | None) -> "Policy":
        if path is None:
            return cls()
        from stoker.service.server.core.policy_file import PolicyFile

        return cls(PolicyFile(path))

    def allows(self, caller: Caller, rule: str) -> bool:
        role = DEFAULT_ROLES[rule]
        if self._file:
            return self._file.allows(caller, rule)
        return role is not None and has_role(caller, role)

    def require(self, caller: Caller, rule: str, project: str | None = None) -> None:
        """Raises `Denied`. As in Heat, only an administrator acts in another project, and does so as in their own."""
        note(rule=rule)
        if project not in (None, caller.project) and not is_admin(caller):
            raise Denied("only an administrator may act in another project")
        if self.allows(caller, rule):
            return
        if not self._file and (role := DEFAULT_ROLES[rule]):
            raise Denied(f"this needs the role {role}")
        raise Denied(f"the server's policy does not allow you {rule}")

    def with_roles(self, caller: Caller) -> Caller:
        """The caller whom `has_role` and `is_admin` judge by the policy file."""
        return replace(caller, roles_by_policy=self._file.roles(caller)) if self._file else caller

    def forbidden_types(self, caller: Caller) -> frozenset[str] | None:
        """The resource types that the policy file keeps from the caller. None if there is no file."""
        return self._file.forbidden_types(caller) if self._file else None

    def restricted(self, options: Options, caller: Caller) -> Options:
        """The options with which a plan refuses the types that the caller may not use."""
        if (forbidden := self.forbidden_types(caller)) is not None:
            return replace(options, forbidden_types=forbidden)
        return replace(options, unprivileged=Role.ADMIN not in caller.roles)  # Heat asks for the role in any project.
