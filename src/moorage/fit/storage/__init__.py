"""The rules for pods with volumes."""
