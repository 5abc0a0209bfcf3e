"""The sandbox's regions and projects. A project's first user shares its id, and any other id is another member."""

REGION = "RegionOne"
REGIONS = (REGION, "RegionTwo")
ZONE = "nova"

DEFAULT_PROJECT = "5a4db0c5000040008000000000000001"
ALT_PROJECT = "5a4db0c5000040008000000000000002"
ADMIN_PROJECT = "5a4db0c5000040008000000000000003"
