"""PodGroups in each dialect, and the status that is written to them."""

import pytest

from moorage.model.kinds import POD, POD_GROUPS, kind_of
from moorage.model.pod_groups import Dialect, Progress, Stage, shows, status_patch

each_dialect = pytest.mark.parametrize("dialect", POD_GROUPS)


def group(dialect, **parts):
    return POD_GROUPS[dialect].convert({"metadata": {"name": "job"}, **parts})


def showing(dialect, progress):
    return group(dialect, **status_patch(group(dialect), progress, 1_800_000_000))


@each_dialect
def test_a_kind_is_told_by_its_api_group(dialect):
    assert kind_of(f"{dialect}/v1", "PodGroup") is POD_GROUPS[dialect]
    assert kind_of(f"{dialect}/v1", "Pod") is kind_of("scheduling.run.ai/v2alpha2", "PodGroup") is None
    assert kind_of("v1", "Pod") is kind_of("", "Pod") is POD


@each_dialect
def test_a_group_needs_at_least_one_member(dialect):
    assert group(dialect).min_member == group(dialect, spec={"minMember": 0}).min_member == 1


def test_volcano_counts_by_role_and_writes_resources_as_a_quota_would():
    listed = {"cpu": "2", "requests.cpu": "2", "limits.cpu": "8", "count/pods": "3", "requests.nvidia.com/gpu": 1}
    view = group(Dialect.VOLCANO, spec={"minMember": 1, "minTaskMember": {"ps": 1, "idle": 0}, "minResources": listed})
    assert (view.min_by_role, view.min_resources.named()) == ({"ps": 1}, {"cpu": 2000, "nvidia.com/gpu": 1})


@pytest.mark.parametrize("odd", ["1e1.5", "lots", "-1", None, [1], True])
def test_an_amount_that_cannot_be_read_holds_nothing(odd):
    view = group(Dialect.COSCHEDULING, spec={"minMember": 2, "minResources": {"cpu": 1, "memory": odd}})
    assert (view.min_member, view.min_resources.named()) == (2, {"cpu": 1000})


@pytest.mark.parametrize(
    ("dialect", "phases"),
    [
        (Dialect.COSCHEDULING, ["Pending", "Scheduling", "Running", "Unknown", "Finished", "Failed"]),
        (Dialect.VOLCANO, ["Inqueue", "Inqueue", "Running", "Unknown", "Completed", "Completed"]),
    ],
)
def test_each_stage_has_its_phase(dialect, phases):
    assert [status_patch(group(dialect), Progress(stage), 0)["status"]["phase"] for stage in Stage] == phases


@each_dialect
@pytest.mark.parametrize("stage", Stage)
def test_a_group_shows_what_was_written_and_nothing_else(dialect, stage):
    written = showing(dialect, Progress(stage, 1, 2, 3, "why"))
    assert written.progress.stage is stage
    assert [each for each in Stage if shows(written, Progress(each, 1, 2, 3, "why"))] == [stage]
    assert not shows(written, Progress(stage, 1, 3, 3, "why"))
    assert shows(written, Progress(stage, 1, 2, 3, "another")) is (dialect is Dialect.COSCHEDULING)


@pytest.mark.parametrize(
    ("dialect", "phase"), [(Dialect.VOLCANO, "Pending"), (Dialect.VOLCANO, ""), (Dialect.COSCHEDULING, "Scheduled")]
)
def test_a_group_that_no_scheduler_has_taken_up_has_no_stage(dialect, phase):
    view = group(dialect, status={"phase": phase})
    assert view.progress.stage is None
    assert not any(shows(view, Progress(stage)) for stage in Stage)
