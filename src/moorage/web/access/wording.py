"""What a tenant is told of a fact whose own words may name another tenant's work."""

from moorage.engine.facts import PodPreempted, PodRefused


def without_names(fact: PodRefused | PodPreempted) -> str:
    """A condition can end with the pod that a start waits for, and a preemption names the pod that it is for."""
    if isinstance(fact, PodPreempted):
        return "It was preempted."
    return f"It is not scheduled ({fact.condition.reason}). `moorage explain` says why."
