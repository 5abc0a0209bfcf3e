"""Check, suspend, resume and snapshots, which leave the template as it is."""
