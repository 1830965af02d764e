"""Keeping pods, applications, gangs and nominations in step with what has happened."""
