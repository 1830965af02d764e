"""Queues, applications and quotas, and the order in which waiting pods are tried."""
