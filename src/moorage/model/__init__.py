"""What is a quantity, a pod, a node? Typed, immutable views of API objects."""
