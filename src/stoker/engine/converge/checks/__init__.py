"""Checks for input that is valid, but probably not what was meant. Each traces a value to where it is written."""
