"""Compact rows for `moorage queues`, `apps` and `nodes`."""
