"""The functions that compute from their arguments alone. Each passes on what is secret or unknown."""
