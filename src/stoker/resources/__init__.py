"""What each resource type means."""
