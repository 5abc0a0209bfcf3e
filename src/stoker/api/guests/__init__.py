"""What guests call. They bring credentials that Stoker issued, so Keystone is never asked."""
