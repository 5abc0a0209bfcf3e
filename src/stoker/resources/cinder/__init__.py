"""The OS::Cinder types."""

TYPES = {
    "OS::Cinder::Volume": "volume",
    "OS::Cinder::VolumeAttachment": "volume_attachment",
}
