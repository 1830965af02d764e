"""Removing pods so that others can run, and never in vain."""
