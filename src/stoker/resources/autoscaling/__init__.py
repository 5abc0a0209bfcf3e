"""Groups of instances, as CloudFormation describes them."""

TYPES: dict[str, str] = {}
