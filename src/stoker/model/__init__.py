"""The frozen records that every layer shares. Pure: no I/O."""
