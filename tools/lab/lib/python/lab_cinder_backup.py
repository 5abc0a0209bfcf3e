"""A backup service whose backups hold no data."""

import io
from pathlib import Path

from cinder.backup import driver, manager
from cinder.volume import volume_utils


def file_of(backup):
    return Path(manager.CONF.state_path, f"backup-{backup.id}.json")


class NullBackupDriver(driver.BackupDriver):
    """Like a real one, it saves the volume's metadata, which a restore puts back."""

    def backup(self, backup, volume_file, backup_metadata=True):
        file_of(backup).write_text(self.get_metadata(backup.volume_id))

    def restore(self, backup, volume_id, volume_file, volume_is_new):
        self.put_metadata(volume_id, file_of(backup).read_text())

    def delete_backup(self, backup):
        file_of(backup).unlink(missing_ok=True)


class NullBackupManager(manager.BackupManager):
    """Attaches no device, which would need root."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        volume_utils.brick_get_connector_properties = lambda *args, **kwargs: {}

    def _attach_device(self, *args, **kwargs):
        return {"device": {"path": io.BytesIO()}}

    def _detach_device(self, *args, **kwargs):
        return None
