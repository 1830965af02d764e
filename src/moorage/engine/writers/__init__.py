"""Getting decisions into the API server, whatever it answers."""
