"""Lists and watches."""

from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from moorage.kube.scope import Scope, scope_of
from moorage.model.kinds import CONFIG_MAP, NODE, POD
from moorage.model.node import NodeJson
from tests.cluster.connection import Background, Connection
from tests.cluster.waiting import eventually, stays
from tests.manifests import config_map, node, pod


@pytest.fixture
def connection(cluster):
    with Background() as background:
        yield Connection(background, cluster.kubeconfig())


def is_later_page(call):
    return "continue" in call.query


def test_the_pages_of_a_list_are_one_snapshot_and_the_watch_carries_on_from_it(cluster, connection):
    cluster.create(*map(node, "abcde"))
    with cluster.proxy.hold("list nodes", where=is_later_page) as slow:
        connection.follow(Scope(NODE, page_size=2))
        eventually(lambda: slow.hits)
        cluster.api.delete("Node", "e")
        cluster.create(node("f"))
        assert connection.events == []
    connection.hears("Listed a b c d e", "Deleted e", "Changed f")
    assert cluster.proxy.count("list nodes") == 3


def test_a_list_whose_continue_token_expires_starts_again(cluster, connection):
    cluster.create(*map(node, "abc"))
    cluster.proxy.refuse("list nodes", 410, where=is_later_page, times=1)
    connection.follow(Scope(NODE, page_size=2))
    connection.hears("Listed a b c")
    assert list(map(is_later_page, cluster.proxy.seen("list nodes"))) == [False, True, False, True]


@pytest.mark.parametrize("in_stream", [True, False])
def test_an_expired_watch_leads_to_a_new_list(cluster, connection, in_stream):
    connection.follow(NODE, settle_s=60)
    connection.hears("Listed")
    cluster.create(node("old"))
    connection.hears("Listed", "Changed old")
    cluster.proxy.lag("nodes")
    cluster.api.delete("Node", "old")
    cluster.create(node("new"))
    cluster.proxy.expire("nodes", in_stream=in_stream)
    connection.hears("Listed", "Changed old", "WatchLost", "Listed new")


def test_a_broken_watch_resumes_where_it_was(cluster, connection):
    connection.follow(NODE)
    connection.hears("Listed")
    cluster.create(node("before"))
    connection.hears("Listed", "Changed before")
    with cluster.proxy.refuse("watch nodes", 503) as outage:
        cluster.proxy.cut("nodes")
        eventually(lambda: outage.hits > 1)
    connection.hears("Listed", "Changed before", "WatchLost", "WatchResumed")
    cluster.create(node("after"))
    connection.hears("Listed", "Changed before", "WatchLost", "WatchResumed", "Changed after")


def test_a_watch_that_runs_its_time_is_renewed_from_its_last_change_without_a_word(cluster, connection):
    connection.follow(NODE, watch_s=1)
    connection.hears("Listed")
    (created,) = cluster.create(node("a"))
    version = int(created["metadata"]["resourceVersion"])
    eventually(lambda: cluster.proxy.count("watch nodes", where=lambda w: int(w.query["resourceVersion"]) >= version))
    connection.hears("Listed", "Changed a")


def test_a_bookmark_moves_the_watch_past_changes_that_it_was_not_sent(cluster, connection):
    connection.follow(Scope(NODE, field_selector="metadata.name=absent"), watch_s=5)
    connection.hears("Listed")
    (created,) = cluster.create(node("unseen"))
    version = int(created["metadata"]["resourceVersion"])
    eventually(lambda: cluster.proxy.count("watch nodes", where=lambda w: int(w.query["resourceVersion"]) >= version))
    connection.hears("Listed")


def test_a_watch_that_looks_healthy_is_still_checked_against_a_list_now_and_then(cluster, connection):
    connection.follow(NODE, watch_s=1, audit_s=0.5)
    eventually(lambda: connection.story()[:2] == ["Listed", "Listed"])


def test_an_optional_kind_is_reported_unavailable_once_and_taken_up_when_it_appears(cluster, connection):
    with cluster.proxy.refuse("list nodes", 404) as absent:
        connection.follow(replace(NODE, optional=True), unserved_s=0.05)
        eventually(lambda: absent.hits > 2)
    connection.hears("Unavailable", "Listed")


def test_a_pod_that_ends_is_as_good_as_deleted(cluster, connection):
    cluster.create(pod("ended"), pod("ending"))
    cluster.api.patch("Pod", "ended", {"status": {"phase": "Failed"}}, subresource="status")
    connection.follow(scope_of(POD, "yunikorn"))
    connection.hears("Listed ending")
    cluster.api.patch("Pod", "ending", {"status": {"phase": "Succeeded"}}, subresource="status")
    connection.hears("Listed ending", "Deleted ending")


def test_only_the_schedulers_own_config_maps_are_kept_and_a_line_of_megabytes_is_no_obstacle(cluster, connection):
    cluster.create(config_map("other", {}), config_map("yunikorn-defaults", {}))
    connection.follow(scope_of(CONFIG_MAP, "yunikorn"))
    connection.hears("Listed yunikorn-defaults")
    huge = {"text": "<" * 1_000_000}  # The server writes each as six bytes.
    cluster.create(config_map("yunikorn-configs", {}, namespace="default"), config_map("another", {}))
    cluster.create(config_map("yunikorn-configs", huge))
    connection.hears("Listed yunikorn-defaults", "Changed yunikorn-configs")
    assert connection.events[-1].subject.data == huge


class FussyNodeJson(NodeJson, frozen=True):
    def view(self):
        if "odd" in self.metadata.name:
            raise OverflowError
        return super().view()


def test_an_object_that_cannot_be_decoded_is_logged_and_skipped_but_its_deletion_is_not(cluster, connection):
    cluster.create(node("a"), node("odd"))
    with capture_logs() as logged:
        connection.follow(replace(NODE, json_type=FussyNodeJson))
        connection.hears("Listed a")
        cluster.create(node("odder"), node("b"))
        cluster.api.delete("Node", "odd")
        connection.hears("Listed a", "Changed b", "Deleted odd")
    assert {entry["key"] for entry in logged if entry["log_level"] == "warning"} == {"odd", "odder"}


def test_a_list_that_is_throttled_waits_as_long_as_it_is_told(cluster, connection):
    throttled = cluster.proxy.refuse("list nodes", 429, retry_after_s=60)
    connection.follow(NODE)
    eventually(lambda: throttled.hits)
    stays(lambda: throttled.hits == 1)
