"""What the use cases of a command and of a server share."""
