"""The `OS::Heat::` types."""
