"""The engine's own topics. `fit` has those about nodes, volumes and devices."""

from moorage.fit.rule import Topic

EVENT: Topic = "event"  # Something came in through `Engine.handle`.
LINE: Topic = "line"  # A pod has joined the line, or a gang's or a plan's standing has changed.
PLANS: Topic = "plans"  # A plan has been made.
RESERVED: Topic = "reserved"  # Some room is no longer kept.
DAEMONSET: Topic = "daemonset"  # A DaemonSet's pod has found its node full.
