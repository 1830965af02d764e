"""YuniKorn's node sort policy: which of two nodes that fit is the better."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from moorage.model.resources import CPU, MEMORY, Resources, Tally


@dataclass(frozen=True, slots=True)
class Gauge:
    """One node's weighted utilisation, as a score above zero and at most one. Dividing keeps equal loads equal."""

    packs: bool = False
    cpu: float = math.inf
    memory: float = math.inf
    others: tuple[tuple[str, float], ...] = ()

    def score(self, used: Tally) -> float:
        load = used.cpu / self.cpu + used.memory / self.memory
        for resource, whole in self.others:
            load += used[resource] / whole
        return (1 + load) / (2 + load) if self.packs else 1 / (1 + load)


@dataclass(frozen=True, slots=True)
class NodePolicy:
    packs: bool  # Fullest first, rather than emptiest.
    weights: Mapping[str, float]

    def gauge(self, allocatable: Resources) -> Gauge:
        """Only the weighted resources that the node has count."""
        weights = {name: weight for name, weight in self.weights.items() if allocatable[name]}
        wholes = {name: allocatable[name] * (sum(weights.values()) / weight) for name, weight in weights.items()}
        return Gauge(self.packs, wholes.pop(CPU, math.inf), wholes.pop(MEMORY, math.inf), tuple(wholes.items()))


FAIR = NodePolicy(packs=False, weights={CPU: 1, MEMORY: 1})
