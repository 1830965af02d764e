"""What callers can make the scheduler ask of the API server."""

import asyncio
from collections import Counter

from moorage.kube.reviews import Token
from moorage.web.access import verdicts
from moorage.web.access.verdicts import DENIALS_RENEWED_MAX, KEPT_S, NEWCOMERS_PER_ADDRESS_MAX, RENEWALS_PER_S
from moorage.web.responses import RequestError
from tests.web.tenants import Rights


async def outcome(judge, token, address="a"):
    """The namespaces that it sees, or the status of its refusal."""
    try:
        return (await judge.viewer_of(Token(token), address)).namespaces
    except RequestError as error:
        return error.status


def test_a_verdict_is_shared_and_kept_briefly_whether_it_is_good_or_bad():
    rights = Rights(red={"red"})

    async def ask():
        judge = rights.verdicts({"red", "blue"})
        for _ in range(2):
            found = await asyncio.gather(*(outcome(judge, token) for token in ["red", "bad"] * 50))
            assert found == [{"red"}, 401] * 50
        assert Counter(token for token, _ in rights.asked) == {"red": 3, "bad": 1}
        rights.granted["red"], rights.now_s = {"blue"}, KEPT_S
        assert await outcome(judge, "red") == {"blue"}

    asyncio.run(ask())


def test_a_flood_of_bad_tokens_costs_few_reviews_and_keeps_nobody_else_out():
    rights = Rights(known={""}, new={""})

    async def ask():
        judge = rights.verdicts(set())
        await outcome(judge, "known")
        rights.now_s = KEPT_S
        flood = [outcome(judge, f"bad-{number}") for number in range(1000)]
        return await asyncio.gather(*flood, outcome(judge, "known"), outcome(judge, "new", address="b"))

    *flood, known, new = asyncio.run(ask())
    assert Counter(flood) == {401: NEWCOMERS_PER_ADDRESS_MAX, 429: 1000 - NEWCOMERS_PER_ADDRESS_MAX}
    assert (known, new, len(rights.asked)) == (None, None, NEWCOMERS_PER_ADDRESS_MAX + 3)


def test_with_many_namespaces_a_tenant_is_surveyed_once_and_renewed_slowly(monkeypatch):
    monkeypatch.setattr(verdicts, "REVIEW_S_MIN", 0)
    rights, namespaces = Rights(red={"n7", "late"}), {f"n{number}" for number in range(2000)}

    async def reviews_at(judge, now_s, expected):
        rights.asked, rights.now_s = [], now_s
        assert await outcome(judge, "red") == expected
        return len(rights.asked)

    async def ask():
        judge = rights.verdicts(namespaces)
        assert await reviews_at(judge, 0, {"n7"}) == 1 + 2000
        assert await reviews_at(judge, KEPT_S, {"n7"}) == 2
        namespaces.add("late")
        assert await reviews_at(judge, KEPT_S, {"n7", "late"}) == 1
        assert await reviews_at(judge, 2000 / RENEWALS_PER_S, {"n7", "late"}) == 3 + DENIALS_RENEWED_MAX

    asyncio.run(ask())
