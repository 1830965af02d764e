"""A batch scheduler for Kubernetes."""
