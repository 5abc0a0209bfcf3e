"""The use cases of guests, which a server and a command that listens both offer."""
