"""Imports a live stack from Heat, and retires it there. No other package calls Heat."""
