import weakref

from hypothesis import given
from hypothesis import strategies as st

from moorage.queues.heap import Heap
from moorage.queues.priorities import NO_PRIORITY, Priorities
from tests.properties import repeatable


class Member:
    """Has no order of its own, like the queues and applications that stand in lines."""


@repeatable
@given(st.lists(st.tuples(st.integers(0, 5), st.none() | st.integers(0, 4)), min_size=30, max_size=80))
def test_the_first_member_is_the_lowest_ranked_and_among_equals_the_earliest_put(changes):
    members, line, ranks = [Member() for _ in range(6)], Heap(), {}
    for number, rank in changes:
        member = members[number]
        ranks.pop(member, None)
        if rank is None:
            line.discard(member)
        else:
            line.put(member, (rank,))
            ranks[member] = (rank,)
        assert set(line) == set(ranks)
        if ranks:
            assert (line.first, line.first_rank) == min(ranks.items(), key=lambda item: item[1])


def test_members_that_have_left_do_not_pile_up_behind_one_that_stays():
    line, remembered = Heap(), weakref.WeakSet()
    line.put(Member(), (0,))
    for _ in range(1000):
        remembered.add(member := Member())
        line.put(member, (1,))
        line.discard(member)
    assert len(remembered) < 20


@repeatable
@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([NO_PRIORITY, -1, 0, 7]))))
def test_the_highest_priority_follows_every_change(changes):
    priorities, held = Priorities(), [NO_PRIORITY] * 4
    for holder, priority in changes:
        priorities.replace(held[holder], priority)
        held[holder] = priority
        assert priorities.highest == max(held)
