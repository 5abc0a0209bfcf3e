"""OS::Cinder::Quota."""

from stoker.resources.quota_set import QuotaSet, limits


class Quota(QuotaSet):
    """How much storage a project may have."""

    name = "OS::Cinder::Quota"
    service = "block-storage"
    properties = limits(
        volumes="volumes",
        snapshots="snapshots",
        gigabytes="GiB in volumes and snapshots",
        backups="backups",
        backup_gigabytes="GiB in backups",
    )
