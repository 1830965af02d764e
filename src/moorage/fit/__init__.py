"""Which nodes a pod fits, and which of them is best."""
