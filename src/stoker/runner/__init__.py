"""Who runs an operation, and when."""
