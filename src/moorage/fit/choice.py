"""The result of a search for a pod's node."""

from collections.abc import Sequence

from msgspec import Struct

from moorage.fit.cluster import Grant
from moorage.fit.rule import Topic
from moorage.model.refusal import Reason, Refusal
from moorage.model.volumes import Claim


class Choice(Struct, frozen=True):
    node: str
    grants: tuple[Grant, ...] = ()


class NoChoice(Struct, frozen=True):
    refusal: Refusal
    wakes_on: tuple[Topic, ...] = ()
    blocked: bool = False  # The refusal does not depend on any node.
    stale_pins: Sequence[Claim] = ()  # Volume claims that are tied to a node which is of no use to the pod.
    stale_allocations: Sequence[str] = ()  # The keys of resource claims whose devices are out of its reach.


NO_NODE = NoChoice(Refusal(Reason.UNSCHEDULABLE, "No node fits"))  # Of a search that was not asked why.
