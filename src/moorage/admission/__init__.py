"""What may enter the cluster, and in whose name? The webhook."""
