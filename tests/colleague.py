"""A second member of the lab's project, who exists for as long as a test needs one."""

import uuid
from contextlib import contextmanager


@contextmanager
def colleague_in(cloud, role="member"):
    """Gives the colleague's entry for a `clouds.yaml`."""
    import openstack

    with openstack.connect(cloud) as member, openstack.connect(f"{cloud}-admin") as admin:
        auth = {**member.config.get_auth_args(), "username": f"colleague-{uuid.uuid4().hex[:8]}"}
        user = admin.identity.create_user(name=auth["username"], password=auth["password"], domain_id="default")
        try:
            admin.identity.assign_project_role_to_user(member.current_project_id, user, admin.identity.find_role(role))
            yield {"auth": auth, "region_name": member.config.get_region_name()}
        finally:
            admin.identity.delete_user(user)
