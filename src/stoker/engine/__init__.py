"""Walk, decide, act, clean up, check."""
