"""OS::Nova::Quota."""

from stoker.resources.quota_set import QuotaSet, limits


class Quota(QuotaSet):
    """How much compute a project may have."""

    name = "OS::Nova::Quota"
    service = "compute"
    properties = limits(
        instances="servers",
        cores="vCPUs",
        ram="MiB of memory",
        key_pairs="key pairs for each user",
        metadata_items="metadata keys on a server",
        server_groups="server groups",
        server_group_members="servers in a group",
        injected_files="files put in a server",
        injected_file_content_bytes="bytes in such a file",
        injected_file_path_bytes="bytes in the path of such a file",
        fixed_ips="fixed IPs of nova-network",
        floating_ips="floating IPs of nova-network",
        security_groups="security groups of nova-network",
        security_group_rules="rules in such a group",
    )
