"""Event records, history and the chargeback line, in YuniKorn's formats."""

import asyncio
import json
import re
import socket

import pytest
from structlog.testing import capture_logs

from moorage.model.kinds import CONFIG_MAP, NODE, POD
from moorage.web.events import routes
from moorage.web.events.ring import cut
from moorage.web.samples import SAMPLES
from tests.gang_manifests import gang_job
from tests.manifests import config_map, node, pod
from tests.queue_files import document, job, queue

REQUEST, APP = 1, 2
SET, ADD, REMOVE = 1, 2, 3


def configure(site, settings):
    return site.create(config_map("yunikorn-configs", settings))[0]


def records(site, about, query=""):
    found = site.rest(f"events/batch{query}")["EventRecords"] or []
    return [each for each in found if each["objectID"] == about]


def codes(site, about):
    return [(each.get("eventChangeType", 0), each.get("eventChangeDetail", 0)) for each in records(site, about)]


def test_an_applications_life_is_recorded_in_order(site):
    _, made = site.create(node("n"), pod("p", app="etl"))
    site.delete(POD, made.key)
    site.world.run(31)
    begun = [(ADD, 203), (SET, 204), (ADD, 201), (ADD, 200), (SET, 206)]
    assert codes(site, "etl") == [*begun, (REMOVE, 500), (REMOVE, 100), (SET, 207), (SET, 208), (REMOVE, 0)]
    assert codes(site, "n") == [(ADD, 0), (SET, 302), (ADD, 303), (REMOVE, 303)]
    assert codes(site, "nobody") == [(ADD, 603), (REMOVE, 603)]
    allocation = records(site, "etl")[3]
    assert (allocation["type"], allocation["referenceID"], allocation["pod"]) == (APP, made.uid, "default/p")
    assert allocation["resource"]["resources"]["vcore"] == {"value": 1000}


def test_the_roots_record_carries_the_new_maximum(site):
    site.create(node("a", cpu=4), node("b", cpu=2))
    site.delete(NODE, "a")
    maxima = [each["resource"]["resources"]["vcore"]["value"] for each in records(site, "root") if each["resource"]]
    assert (maxima, codes(site, "a")[-1]) == ([4000, 6000, 2000], (REMOVE, 300))


def test_changes_to_queues_and_limits_are_recorded(site):
    limits = [{"users": ["ada"], "maxapplications": 1}]
    made = configure(site, {"queues.yaml": document(queue("a", maximum={"vcore": 1}, limits=limits))})
    changed = document(queue("a", maximum={"vcore": 2}, guaranteed={"vcore": 1}))
    site.world.server.patch(CONFIG_MAP, made.key, {"data": {"queues.yaml": changed}})
    site.world.run(1)
    assert codes(site, "root.a") == [(ADD, 0), (SET, 403), (SET, 404)]
    assert codes(site, "ada") == [(SET, 600), (REMOVE, 600)]


def test_an_application_is_recorded_as_held_for_a_slot_and_let_go(site):
    configure(site, {"queues.yaml": document(queue("default", maxapplications=1))})
    site.create(node("n"), *job("first"))
    site.create(*job("second"))
    site.delete(POD, "default/first-0")
    assert [detail for change, detail in codes(site, "second") if not change] == [213, 214]


def test_a_replaced_placeholder_and_a_refusal_have_their_own_records(site):
    *_, big = site.create(node("n"), *gang_job("gang", 1), pod("big", cpu=9))
    assert (REMOVE, 503) in codes(site, "gang")
    [refusal] = records(site, big.uid)
    assert (refusal["type"], refusal["message"][:13]) == (REQUEST, "0/1 nodes fit")


def test_a_long_message_is_cut_at_a_character():
    shortened = cut("é" * 600)
    assert (len(shortened.encode()), shortened[-4:]) == (1023, "é...")


def test_a_batch_is_a_window_on_the_records_that_are_kept(site):
    configure(site, {"event.ringBufferCapacity": "10", "event.RESTResponseSize": "4"})
    site.create(*(node(f"n{number}") for number in range(9)))
    lost = site.rest("events/batch")
    assert (lost["EventRecords"], lost["HighestID"] - lost["LowestID"]) == (None, 9)
    sizes = {"LowestID": 4, "HighestID": 1}
    assert {end: len(site.rest(f"events/batch?start={lost[end]}&count=9")["EventRecords"]) for end in sizes} == sizes
    assert site.rest(f"events/batch?start={lost['HighestID']}")["EventRecords"][0]["objectID"] == "root"


@pytest.mark.parametrize("query", ["count=0", "count=x", "start=-1", "count=%D9%A3", f"start={'9' * 5000}"])
def test_a_bad_number_is_refused(site, query):
    assert site.request(f"/ws/v1/events/batch?{query}").status == 400


def test_tracking_can_be_turned_off_and_on_again(site):
    made = configure(site, {"event.trackingEnabled": "false"})
    site.create(node("unseen"))
    assert [site.request(f"/ws/v1/events/{route}").status for route in ("batch", "stream")] == [500, 500]
    site.world.server.patch(CONFIG_MAP, made.key, {"data": {"event.trackingEnabled": "true"}})
    site.create(node("seen"))
    assert (bool(records(site, "unseen")), bool(records(site, "seen"))) == (False, True)


def test_a_stream_gives_what_history_there_is_and_then_what_happens(site):
    configure(site, {"event.ringBufferCapacity": "3"})
    site.create(node("early"))

    async def read(client):
        async with client.get("/ws/v1/events/stream?count=100") as response:
            lines = [json.loads(await response.content.readline()) for _ in range(4)]
            site.create(node("late"))
            return lines, json.loads(await response.content.readline())

    (first, *history), live = site.with_client(read)
    assert (list(first), [each["objectID"] for each in history]) == (["InstanceUUID"], ["early", "early", "root"])
    assert live["objectID"] == "late"


def test_a_stream_that_falls_behind_the_records_is_told_and_closed(site):
    configure(site, {"event.ringBufferCapacity": "3"})

    async def read(client):
        async with client.get("/ws/v1/events/stream") as response:
            await response.content.readline()
            site.create(node("a"), node("b"))
            return await response.text()

    assert json.loads(site.with_client(read))["message"] == "Event stream was closed by the producer"


@pytest.mark.parametrize("limit", ["event.maxStreams", "event.maxStreamsPerHost"])
def test_streams_are_limited_and_one_that_hangs_up_makes_room(site, limit):
    configure(site, {limit: "1"})

    async def statuses(client):
        hosts = ({"Host": f"localhost:{port}"} for port in (1, 2))
        first, second = [await client.get("/ws/v1/events/stream", headers=host) for host in hosts]
        first.close()
        async with asyncio.timeout(30):
            while (third := await client.get("/ws/v1/events/stream")).status != 200:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        third.close()
        return first.status, second.status

    assert site.with_client(statuses) == (200, 503)


def test_a_client_that_does_not_read_is_cut_off(site, monkeypatch):
    monkeypatch.setattr(routes, "WRITE_TIME_MAX_S", 0.1)
    configure(site, {"event.maxStreams": "1"})
    for number in range(15_000):  # More than the sockets' buffers hold.
        site.world.server.create(node(f"{'n' * 200}{number}"))
    site.world.run(1)

    async def outlast(client):
        with socket.create_connection((client.host, client.port)) as idle:
            idle.sendall(b"GET /ws/v1/events/stream?count=99999 HTTP/1.1\r\nHost: localhost\r\n\r\n")
            statuses = []
            async with asyncio.timeout(30):
                while statuses[-1:] != [200]:
                    await asyncio.sleep(0.02)
                    async with client.get("/ws/v1/events/stream") as response:
                        statuses.append(response.status)
            return statuses

    assert site.with_client(outlast)[0] == 503


def test_history_has_a_sample_a_minute(site):
    site.create(node("n"), *job("etl", count=2), pod("big", cpu=9))
    for _ in range(25):
        site.world.run(5)
        site.app[SAMPLES].catch_up()
    applications, containers = (site.rest(f"history/{what}") for what in ("apps", "containers"))
    assert (len(containers), applications[-1]["totalApplications"], containers[-1]["totalContainers"]) == (3, "1", "2")
    assert site.app[SAMPLES].recent[-1].waiting == 1


def summary_after(site, seconds, **options):
    with capture_logs() as logs:
        [made] = site.create(pod("p", cpu=2, memory=None, **options))
        site.world.run(seconds - 1)
        site.delete(POD, made.key)
        site.world.run(31)
    return [each["event"] for each in logs]


def test_an_application_that_has_run_is_summed_up_by_instance_type(site):
    site.create(node("n", labels={"node.kubernetes.io/instance-type": "m5.large"}))
    [line] = summary_after(site, 100.5, app="etl")
    assert re.sub(r"\d{13}", "T", line) == (
        "YK_APP_SUMMARY: {ApplicationID: etl, SubmissionTime: T, StartTime: T, FinishTime: T, User: nobody, "
        "Queue: root.default, State: Completed, RmID: mycluster, "
        "ResourceUsage: TrackedResource{m5.large:pods=100,m5.large:vcore=200000}, "
        "PreemptedResource: TrackedResource{}, PlaceholderResource: TrackedResource{}}"
    )


def test_one_that_never_ran_is_not(site):
    assert summary_after(site, 10) == []


def test_an_id_cannot_forge_a_field_of_the_summary(site):
    site.create(node("n"))
    [line] = summary_after(site, 10, annotations={"yunikorn.apache.org/app-id": "x, User: boss}\n"})
    assert re.findall(r"User: (\w+)", line) == ["nobody"]
