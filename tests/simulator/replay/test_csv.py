import gzip

import pytest

from moorage.model.errors import UserError
from moorage.simulator.replay.traces import files, trace
from moorage.simulator.replay.traces.files import read_trace
from moorage.simulator.replay.traces.options import DateOrder, DecimalMark, Format, TraceOptions
from moorage.simulator.replay.traces.trace import BadRowsError, Entry

CLEAN = """\
name,submit,run time,pods,cpu,memory,gpu,limit,queue,user,priority,gang
train,2026-01-05 09:00:00,5400,2,2.5,1.5Gi,4,7200,root.ml,ana,10,yes
tidy,2026-01-13 17:45:00,90,3,1,512Mi,,,,,-5,no
"""
SPREADSHEET = """\
Jobs of January;;;

Job Name;Submitted;Run_Time;Replicas;CPUs;Memory (MiB);GPUs;Time limit (min);Queue;User;Priority;Gang;
train;05.01.2026 09:00;1:30:00;2;2,5;1 536;4;120;root.ml;ana;10;TRUE;
;;;;;;;;;;;;
tidy;13.01.2026 17:45;0:01:30;3;1,0;512;-;n/a;;;\N{MINUS SIGN}5;FALSE;
"""
JAN_5_S = 1_767_603_600


@pytest.fixture
def read(tmp_path):
    def read(content, name="jobs.csv", **options):
        (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trace(path, Format.CSV, TraceOptions(**options))

    return read


@pytest.fixture
def faults(read):
    def faults(content, **options):
        with pytest.raises(BadRowsError) as caught:
            read(content, **options)
        return [row.partition("jobs.csv, ")[2] for row in caught.value.rows]

    return faults


def test_every_column_is_read(read):
    request = ("cpu", "2500m"), ("memory", str(1536 << 20)), ("nvidia.com/gpu", "4")
    train, tidy = read(CLEAN).entries
    assert train == Entry(2, "train", JAN_5_S, 5400, 2, request, 7200, user="ana", queue="root.ml", priority=10)
    assert (tidy.limit_s, tidy.queue, tidy.priority, tidy.gang) == (None, "", -5, False)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " | "),
        "sep=,\n" + CLEAN + CLEAN.partition("\n")[0],
        SPREADSHEET,
        CLEAN.replace("2.5", "\uff12\uff0e\uff15"),
        CLEAN.replace("ana", "ana\0\0"),
    ],
    ids=[
        "byte order mark",
        "UTF-16 with tabs",
        "carriage returns",
        "bars",
        "header repeated",
        "spreadsheet",
        "full-width digits",
        "padded",
    ],
)
def test_other_ways_to_save_it_read_like_the_clean_file(read, content):
    assert [each[1:] for each in read(content).entries] == [each[1:] for each in read(CLEAN).entries]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16-le"])
def test_a_western_spreadsheets_letters_and_spaces_are_read(read, encoding):
    text = "name;submit;run time;gpu\r\nGröße €;0;1\N{NO-BREAK SPACE}200;\N{EN DASH}\r\n"
    assert [(each.name, each.run_s) for each in read(text.encode(encoding)).entries] == [("Größe €", 1200)]


def test_a_packed_file_is_read(read):
    assert read(gzip.compress(CLEAN.encode()), "jobs.csv.gz").entries == read(CLEAN).entries


@pytest.mark.parametrize(
    "text",
    [
        "2026-01-05T09:00:00Z",
        "2026-01-05T10:00:00.250+01:00",
        "2026/1/5 9:00",
        "5.1.26 09:00",
        "05-Jan-26 09:00",
        "Monday, January 5th, 2026 at 9:00 AM",
        "Mon, 05 Jan 2026 10:00:00 GMT+01:00",
        str(JAN_5_S),
    ],
)
def test_dates(read, text):
    assert read(f"submit;run time\n{text};1").entries[0].submit_s == JAN_5_S


@pytest.mark.parametrize(
    "text", ["Jan 5 09:00", "Jan 2026", "2026-01-05 09:00 CST", "2026-01-05-09-30-00", "1.13.2026", "2026-13-01"]
)
def test_a_date_that_would_take_a_guess_is_refused(faults, text):
    (fault,) = faults(f"submit;run time\n{text};1")
    assert "2026-01-31 14:05:00" in fault


def test_a_year_that_comes_first_is_followed_by_the_month_whatever_the_user_says(read):
    assert read("submit,run time\n2026-01-05 09:00,1", dates=DateOrder.DAY_FIRST).entries[0].submit_s == JAN_5_S


def test_a_date_with_two_readings_is_settled_by_another_or_by_the_user(read, faults):
    vague = "submit,run time\n05/01/2026 09:00,1\n"
    assert "--dates dmy" in faults(vague)[0]
    assert read(vague, dates=DateOrder.DAY_FIRST).entries[0].submit_s == JAN_5_S
    assert read(vague + "13/01/2026,1").entries[0].submit_s == JAN_5_S
    assert read(vague + "01/13/2026,1").entries[0].submit_s == JAN_5_S + 116 * 86400
    assert len(faults(vague + "13/01/2026,1\n01/13/2026,1")) == 3


def test_a_number_with_two_readings_is_settled_by_another_or_by_the_user(read, faults):
    vague = "submit;run time\n0;1.500\n"
    assert "can mean 1.5 or 1500" in faults(vague)[0]
    assert read(vague, decimal=DecimalMark.COMMA).entries[0].run_s == 1500
    assert read(vague + "0;0,5").entries[0].run_s == 1500
    assert read(vague + "0;0.5").entries[0].run_s == 2


@pytest.mark.parametrize(
    ("text", "run_s"),
    [("26:00:05", 93605), ("1-02:00:05", 93605), ("1h30m", 5400), ("1.5 h", 5400), ("90 min", 5400), ("1e3", 1000)],
)
def test_durations(read, text, run_s):
    assert read(f"submit,run time\n0,{text}").entries[0].run_s == run_s


@pytest.mark.parametrize(
    ("column", "text", "cause"),
    [
        ("limit", "1:30", "write h:mm:ss"),
        ("limit", "-5", "cannot be negative"),
        ("limit", "5 fortnights", "unit 'fortnights'"),
        ("limit", "1e20", "100 years"),
        ("pods", "2.5", "whole number"),
        ("pods", "0", "whole number"),
        ("cpu", "#DIV/0!", "write a number"),
        ("cpu", "NaN", "write a number"),
        ("cpu", "9" * 5000, "at most 253"),
        ("cpu", "2,5", "more cells"),
        ("memory", "16", "no unit"),
        ("gpu", "0.5", "whole devices"),
        ("gang", "perhaps", "yes or no"),
        ("user", "Ana Lima", "starts with a letter"),
        ("queue", "root..ml", "a path such as"),
        ("name", '"open\n0,1,next', "never closed"),
    ],
)
def test_a_bad_cell_is_reported_with_its_line_and_cause(faults, column, text, cause):
    (fault,) = faults(f"submit,run time,{column}\n\n0,1,{text}\n")
    assert fault.startswith("line 3: ")
    assert cause in fault


def test_all_bad_rows_are_reported_also_when_they_are_skipped(read, faults):
    content = "submit,run time\n0,1\n2026-01-05,1\n2026-02-30,1\n,1\nTotal\n"
    assert [fault[:6] for fault in faults(content)] == ["line 3", "line 4", "line 5", "line 6"]
    skipping = read(content, skips_bad_rows=True)
    assert len(skipping.entries) == 1
    assert sum(note.startswith("Left out") for note in skipping.notes) == 4


def test_very_many_bad_rows_are_counted(read):
    with pytest.raises(BadRowsError, match="150") as caught:
        read("submit,run time\n" + "x,y\n" * 150)
    assert caught.value.rows[-1].endswith("50 more bad rows")


def test_what_has_no_effect_or_is_assumed_is_noted(read):
    notes = " ".join(read("submit,run time,memroy\n0,1,2Gi\n0,0,2Gi").notes)
    assert "'memroy'" in notes
    assert "1 CPU" in notes
    assert "run time is 0: 1 job, on line 3" in notes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header row"),
        ("0,1\n", "no header row"),
        ("submit,run time\n", "holds no job"),
        ("name,start,run time\n", "no column 'submit'; add it, or rename one of 'start'"),
        ("submit,run time,duration\n", "'run time' and 'duration' both"),
        ("submit,run time\n46027.375,1\n", "day numbers"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


@pytest.mark.parametrize(("module", "limit", "cause"), [(files, "SIZE_MAX", "larger"), (trace, "JOBS_MAX", "1 jobs")])
def test_size_is_limited(read, monkeypatch, module, limit, cause):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(UserError, match=cause):
        read(CLEAN)
