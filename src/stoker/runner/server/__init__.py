"""Gives a server's jobs their threads, in one process or in a cluster."""
