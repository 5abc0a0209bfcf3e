"""Turns a user's files, URLs and parameters into one `Input`. It knows nothing of stacks."""
