"""Two replicas serve a busy and unreliable cluster for a long while, and must neither err nor grow."""
