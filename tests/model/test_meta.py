from moorage.model.meta import remembered


def counted():
    calls = []
    return remembered(lambda listed: calls.append(listed) or tuple(listed.items())), calls


def test_equal_parts_are_worked_out_once_and_others_afresh():
    items, calls = counted()
    assert items({"cpu": "1"}) is items({"cpu": "1"})
    assert items({"cpu": "2"}) == (("cpu", "2"),)
    assert len(calls) == 2


def test_a_huge_part_is_not_kept_as_a_key():
    items, calls = counted()
    assert items({"cpu": "0" * 10_000}) == items({"cpu": "0" * 10_000})
    assert len(calls) == 2
