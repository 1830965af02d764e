"""What do the user's files say? Manifests and kubectl's output, as the objects that a cluster would hold."""
