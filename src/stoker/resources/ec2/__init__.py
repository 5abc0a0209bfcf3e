"""EC2's types, made of Nova's and Neutron's objects."""

TYPES: dict[str, str] = {}
