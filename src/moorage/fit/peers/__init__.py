"""The rules that depend on where other pods are."""
