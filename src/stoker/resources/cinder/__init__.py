"""The OS::Cinder types."""

TYPES = {
    "OS::Cinder::EncryptedVolumeType": "encrypted_volume_type",
    "OS::Cinder::QoSAssociation": "qos_association",
    "OS::Cinder::QoSSpecs": "qos_specs",
    "OS::Cinder::Quota": "quota",
    "OS::Cinder::Volume": "volume",
    "OS::Cinder::VolumeAttachment": "volume_attachment",
    "OS::Cinder::VolumeType": "volume_type",
}
