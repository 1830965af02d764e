"""Which application a pod belongs to, which queue takes that, and how it ends."""
