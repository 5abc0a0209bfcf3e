"""Plans and applies a tree of stacks."""
