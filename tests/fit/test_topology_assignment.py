"""The choice of nodes for alike pods agrees with brute force."""

from collections import Counter
from itertools import combinations
from random import Random

import numpy as np
import pytest

from moorage.fit.topology.assignment import assign
from moorage.fit.topology.hierarchy import HOSTNAME, Hierarchy, Tier
from moorage.model.topology import Slicing, TopologyRequest

LEVELS = "block", "rack", HOSTNAME


def assigned(paths, places, request, count, placed=None):
    columns = np.array(paths).T
    tiers = [
        Tier(name, 0, column, np.ones(len(paths), bool)) for name, column in zip(LEVELS, columns[:2], strict=False)
    ]
    return assign(Hierarchy(tiers, len(paths)), request, np.array(places), np.array(placed or [0] * len(paths)), count)


def random_nodes(chance):
    paths = [(chance.randrange(3), chance.randrange(2), row) for row in range(chance.randint(3, 9))]
    return paths, [chance.choice([0, 1, 1, 2, 3, 4, 8]) for _ in paths]


def domains_used(paths, rows, depth):
    return tuple(len({paths[row][:each] for row in rows}) for each in range(1, depth + 1))


@pytest.mark.parametrize("seed", range(4))
def test_the_domains_are_the_fewest_possible_down_to_the_named_level(seed):
    chance = Random(seed)
    for _ in range(150):
        (paths, places), depth, count = random_nodes(chance), chance.randint(1, 3), chance.randint(1, 14)
        is_required, placed = chance.random() < 0.3, [0] * len(paths)
        old = [] if is_required else chance.sample(range(len(paths)), chance.choice([0, 0, 1, 2]))
        for row in old:
            placed[row] = 1
        choices = (rows for size in range(len(paths)) for rows in combinations(range(len(paths)), size + 1))
        costs = [
            domains_used(paths, [*rows, *old], depth) for rows in choices if sum(places[row] for row in rows) >= count
        ]
        best = min((each for each in costs if not is_required or each[-1] == 1), default=None)
        request = TopologyRequest(**{"required" if is_required else "preferred": LEVELS[depth - 1]})
        rows = assigned(paths, places, request, count, placed)
        assert (domains_used(paths, rows + old, depth) if rows else None) == best, (paths, places, request, count, old)
        assert len(rows) in (0, count)
        assert all(taken <= places[row] for row, taken in Counter(rows).items())


@pytest.mark.parametrize("seed", range(2))
def test_slices_are_placed_whenever_whole_ones_fit_and_are_never_split(seed):
    chance = Random(seed)
    for _ in range(200):
        (paths, places), inner, count = random_nodes(chance), chance.randint(1, 2), 4 * chance.randint(1, 4)
        slicings = Slicing("rack", 4), Slicing(HOSTNAME, inner)
        room = Counter()
        for path, each in zip(paths, places, strict=True):
            room[path[:2]] += each - each % inner
        rows = assigned(paths, places, TopologyRequest(preferred=chance.choice(LEVELS), slicings=slicings), count)
        assert len(rows) == (count if sum(each - each % 4 for each in room.values()) >= count else 0)
        assert all(taken <= places[row] for row, taken in Counter(rows).items())
        for size, depth in (4, 2), (inner, 3):
            assert all(domains_used(paths, rows[at : at + size], depth)[-1] == 1 for at in range(0, len(rows), size))


def test_two_half_empty_nodes_are_taken_before_an_empty_one():
    assert assigned([(0, 0, row) for row in range(4)], [8, 5, 8, 5], TopologyRequest("rack"), 10) == [1] * 5 + [3] * 5


def test_unconstrained_pods_fill_the_smallest_gaps():
    assert assigned([(0, 0, 0), (0, 1, 1), (1, 0, 2)], [8, 1, 2], TopologyRequest(), 3) == [1, 2, 2]


def test_a_preferred_slice_gives_way():
    request = TopologyRequest(slicings=(Slicing(HOSTNAME, 2, is_required=False),))
    assert assigned([(0, 0, 0), (0, 0, 1), (0, 0, 2)], [1, 1, 3], request, 2) == [2, 2]
    assert assigned([(0, 0, 0), (0, 0, 1)], [1, 1], request, 2) == [0, 1]
