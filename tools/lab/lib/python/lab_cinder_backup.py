"""A backup service whose backups exist only in Cinder's database."""

import io

from cinder.backup import driver, manager
from cinder.volume import volume_utils


class NullBackupDriver(driver.BackupDriver):
    def backup(self, backup, volume_file, backup_metadata=False):
        return None

    def restore(self, backup, volume_id, volume_file, volume_is_new):
        return None

    def delete_backup(self, backup):
        return None


class NullBackupManager(manager.BackupManager):
    """Attaches no device, which would need root."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        volume_utils.brick_get_connector_properties = lambda *args, **kwargs: {}

    def _attach_device(self, *args, **kwargs):
        return {"device": {"path": io.BytesIO()}}

    def _detach_device(self, *args, **kwargs):
        return None
