"""The pods that have no node yet, and what each is waiting for."""
