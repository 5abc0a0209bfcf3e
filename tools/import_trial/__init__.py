"""An administrator moves the stacks of three projects from the lab's Heat to Stoker. See `__main__`."""
