import pytest

from moorage.model.errors import UserError
from moorage.simulator.replay.traces.files import read_trace
from moorage.simulator.replay.traces.options import Format, TraceOptions
from moorage.simulator.replay.traces.trace import BadRowsError

SACCT = """\
JobID|JobName|User|Account|Partition|Submit|Elapsed|Timelimit|AllocTRES|ReqTRES|Priority|State
101|train|ana|vision|gpu|2026-01-05T09:00:00|1-02:00:00|2-00:00:00|billing=64,cpu=64,gres/gpu:a100=8,gres/gpu=8,mem=500G,node=2|cpu=1,node=1|4294901759|COMPLETED
101.batch|batch||vision||2026-01-05T09:00:05|1-02:00:00||cpu=32,gres/gpu=4,mem=250G,node=1|||COMPLETED
101.extern|extern||vision||2026-01-05T09:00:05|1-02:00:00||billing=64,cpu=64,node=2|||COMPLETED
101.0|python||vision||2026-01-05T09:00:06|1-01:59:00||cpu=64,node=2|||COMPLETED
102_7|"a|b|bo|bio|short,long|2026-01-05T09:10:00|05:30|Partition_Limit||cpu=4,gres/gpu:v100=1,mem=1.50G,node=1|7|FAILED
102_7.batch|batch||bio||2026-01-05T09:10:00|05:30||cpu=4,node=1|||FAILED
103|later|bo|bio|short|2026-01-05T09:20:00|00:00:00|UNLIMITED||cpu=4,mem=4000M,node=1|7|PENDING
"""
GIB = 2**30


@pytest.fixture
def read(tmp_path):
    def read(content, form=Format.CSV):
        (path := tmp_path / "jobs.txt").write_text(content)
        return read_trace(path, form, TraceOptions())

    return read


def test_a_job_has_a_pod_for_each_node_and_its_steps_are_no_jobs(read):
    trace = read(SACCT)
    train, array = trace.entries
    assert (train.name, train.pods, train.run_s, train.limit_s, train.gang) == ("101", 2, 26 * 3600, 48 * 3600, True)
    assert dict(train.request) == {"cpu": "32000m", "memory": str(250 * GIB), "nvidia.com/gpu": "4"}
    assert (train.user, train.group, train.queue, train.priority) == ("ana", "vision", "gpu", 0)
    assert (array.name, array.queue, array.run_s, array.limit_s) == ("102_7", "short", 330, None)
    assert dict(array.request) == {"cpu": "4000m", "memory": str(3 * GIB // 2), "nvidia.com/gpu": "1"}
    assert array.submit_s - train.submit_s == 600
    assert "Job steps are part of their jobs, and are left out: 4 rows." in trace.notes
    assert "Left out, since the job never started: 1 job, on line 8." in trace.notes


def test_the_form_that_ends_each_line_with_a_bar_reads_the_same(read):
    assert read(SACCT.replace("\n", "|\n")).entries == read(SACCT).entries


def test_older_and_raw_columns_as_a_spreadsheet_saves_them(read):
    [job] = read(
        "JobIDRaw;User;Submit;Start;End;TimelimitRaw;NNodes;AllocCPUS;ReqMem;AllocGRES\n"
        "7;ana;13/01/2026 09:00;13/01/2026 10:00;13/01/2026 10:30;90;2;8;2Gc;gpu:k80:3\n"
        "7;;13/01/2026 10:00;13/01/2026 10:00;13/01/2026 10:30;;2;8;2Gc;\n"
    ).entries
    assert (job.pods, job.run_s, job.limit_s) == (2, 1800, 5400)
    assert dict(job.request) == {"cpu": "4000m", "memory": str(8 * GIB), "nvidia.com/gpu": "2"}


def test_a_csv_with_columns_of_its_own_is_not_taken_for_slurms(read):
    assert [each.name for each in read("JobID|Submit|Elapsed|cpu\n1.5|0|60|2\n").entries] == ["1.5"]


def test_the_default_columns_are_refused_with_the_command_that_gives_the_right_ones(read):
    with pytest.raises(
        UserError, match="line 1: this output of sacct has no Submit and no Elapsed; make it with sacct"
    ):
        read("JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n1|a|b|c|4|COMPLETED|0:0\n")


@pytest.mark.parametrize(
    ("tres", "words"), [("cpu=many", "the number of CPUs"), ("cpu=1,mem=lots", "the memory"), ("", "how many CPUs")]
)
def test_a_bad_amount_is_named_with_its_line(read, tres, words):
    with pytest.raises(BadRowsError) as refusal:
        read(f"JobID|Submit|Elapsed|AllocTRES\n1|2026-01-05T09:00:00|00:01:00|{tres}\n")
    assert "line 2" in refusal.value.rows[0]
    assert words in refusal.value.rows[0]


def test_a_date_that_a_spreadsheet_has_turned_into_days_is_not_taken_for_seconds(read):
    with pytest.raises(BadRowsError) as refusal:
        read("JobID|Submit|Elapsed|AllocCPUS\n1|46027.375|00:01:00|1\n2|1767603600|00:01:00|1\n")
    assert ["line 2" in row and "number of days" in row for row in refusal.value.rows] == [True]
