"""A tree's records in memory, and what is derived from them."""
