"""One pod's turn."""
