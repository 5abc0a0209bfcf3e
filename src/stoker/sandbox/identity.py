"""The sandbox's region and projects. Each project has one user, who shares its id."""

REGION = "RegionOne"
ZONE = "nova"

DEFAULT_PROJECT = "5a4db0c5000040008000000000000001"
ALT_PROJECT = "5a4db0c5000040008000000000000002"
ADMIN_PROJECT = "5a4db0c5000040008000000000000003"
