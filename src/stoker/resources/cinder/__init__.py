"""The OS::Cinder types."""
