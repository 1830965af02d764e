"""Finding a node for a pod, or nodes for a job, past the room that is kept for others."""
