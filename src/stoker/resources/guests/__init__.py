"""The types through which a stack configures its guests, and hears back from them."""
