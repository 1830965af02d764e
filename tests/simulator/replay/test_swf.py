import pytest

from moorage.simulator.replay.traces.files import read_trace
from moorage.simulator.replay.traces.options import Format, TraceOptions
from moorage.simulator.replay.traces.trace import BadRowsError


def line(number, submit_s=0, run_s=100, given=1, requested=-1, limit_s=-1, user=7, status=1):
    return f"{number} {submit_s} 0 {run_s} {given} 1.5 -1 {requested} {limit_s} -1 {status} {user} 3 -1 -1 -1 -1 -1\n"


@pytest.fixture
def read(tmp_path):
    def read(*lines, **options):
        (path := tmp_path / "log.swf").write_bytes("".join(lines).encode("latin-1"))
        return read_trace(path, Format.SWF, TraceOptions(**options))

    return read


def test_the_size_is_what_was_requested_or_else_what_was_given(read):
    entries = read(line(1, given=4, requested=3), line(2, given=4, user=-1)).entries
    assert [(each.pods, each.user, each.group) for each in entries] == [(3, "user7", "group3"), (4, "", "group3")]


def test_the_machine_is_as_large_as_the_header_says(read):
    assert read("; Högskolan\n; MaxNodes: 4\n;MaxProcs:  16\n", line(1)).processors == 16
    assert read("; MaxNodes: 4\n", line(1)).processors == 4
    assert read(line(1)).processors is None


def test_jobs_that_are_left_out_or_cut_short_are_reported(read):
    trace = read(line(1, run_s=0), line(2, run_s=-1), line(3, limit_s=60), line(4, run_s=0))
    assert [(each.name, each.run_s, each.limit_s) for each in trace.entries] == [("3", 60, 60)]
    assert [note.partition(": ")[2] for note in trace.notes] == [
        "2 jobs, on lines 1, 4.",
        "1 job, on line 2.",
        "1 job, on line 3.",
    ]


def test_a_job_that_ran_in_parts_is_replayed_once(read):
    parts = line(1, run_s=60, status=2), line(1, run_s=40, status=3), line(2, status=4)
    trace = read(line(1), line(2, status=0), *parts, line(3, status=5), line(4, status=-1))
    assert [(each.name, each.run_s) for each in trace.entries] == [(name, 100) for name in "1234"]
    assert trace.notes[0].endswith("on lines 3, 4, 5.")


def test_reading_can_stop_early(read):
    trace = read(line(1), line(2), "rubbish\n", jobs_max=2)
    assert (len(trace.entries), trace.notes) == (2, ["Only the first 2 jobs are used. The rest begin on line 3."])


def test_each_bad_line_is_reported(read):
    with pytest.raises(BadRowsError) as caught:
        read(line(1), "2 0 0\n", line(3, run_s="nan"), line(4, given=10**6))
    short, unreadable, huge = (row.partition("log.swf, ")[2] for row in caught.value.rows)
    assert short == "line 2: a job has 18 fields with spaces between them, and this line has 3"
    assert unreadable.startswith("line 3: field 4 (run time) is 'nan'")
    assert huge.startswith("line 4: a job may have at most 100,000 pods")
