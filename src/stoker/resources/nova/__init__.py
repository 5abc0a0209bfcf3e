"""The types that Nova provides."""
