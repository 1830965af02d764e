"""The rules for pods with ResourceClaims: dynamic resource allocation."""
