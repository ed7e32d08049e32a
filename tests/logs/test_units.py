"""Units, sentinels and clocks: values that the rest of their row or log contradicts."""

import re

import pytest
from support.logs import attribute, lines, sacct, shapes, warnings

from elastisim_py import simulate

TIMED = "JobID|State|Submit|Start|End|ElapsedRaw|NNodes"


def follow_advice(read, text):
    """The jobs under the `--columns` that the only warning advises, which must end it."""
    (columns,) = re.findall(r"--columns (\S+)", warnings(read(text)))
    workload = read(text, columns=columns)
    assert not warnings(workload)
    return shapes(workload)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("submit,duration,nodes\n0,28800000,1\n900,3600000,1", [(28800, 28800), (3600, 3600)]),
        ("submit,Run Time,limit,nodes\n0,900000,3600,1", [(900, 3600)]),
        ("submit,run_time,limit,nodes\n0,5000,120,1\n1,20,120,1\n1,9,60,1", [(5000, 7200)]),
        ("submit,run_time,limit,nodes\n0,5000,2,1", [(5000, 7200)]),
        ("submit,run_time,limit,nodes,state\n0,600,600000,1,TIMEOUT", [(600, 600)]),
        ("submit,start,end,run_time,nodes\n0,0,600,600000,1", [(600, 600)]),
        ("submit,start,end,run_time,nodes\n0,0,600,10,1", [(600, 600)]),
    ],
)
def test_a_wrong_unit_gets_a_warning_whose_advice_works(read, text, expected):
    assert [shape[2:] for shape in follow_advice(read, text)][: len(expected)] == expected


def test_a_limit_that_has_a_unit_gets_no_advice_to_change_it(read):
    warning = warnings(read("JobID|Submit|Elapsed|Timelimit|NNodes\n1|0|9-00:00:00|10:00|1"))
    assert ("runaway" in warning, "--columns" in warning) == (True, False)


@pytest.mark.parametrize(
    ("row", "run_time"),
    [
        ("2|COMPLETED|0|100|84|4294967280|1", None),
        ("2|COMPLETED|0|100|Unknown|4294967280|1", None),
        ("2|COMPLETED|0|4294967294|4294967294|0|1", None),
        ("2|COMPLETED|1970-01-01T01:00:00|100|150|50|1", None),
        ("2|COMPLETED|0|100|150|4294967280|1", 50),
        ("2|COMPLETED|0|100|150|4294967295|1", 50),
        ("2|COMPLETED|0|100|2106-02-07T07:28:15|50|1", 50),
        ("2|COMPLETED|0|100|150|9000|1", 50),
    ],
)
def test_impossible_times_are_skipped_or_replaced(read, row, run_time):
    workload = read(sacct(TIMED, "1|COMPLETED|0|0|600|600|1", row))
    assert [shape[2] for shape in shapes(workload)] == [600, *filter(None, [run_time])]
    assert list(lines(workload, "skips").values()) == ([] if run_time else ["3"])


@pytest.mark.parametrize("limit", [0, -1, 2147483647, 4294967294, 4294967295])
@pytest.mark.parametrize("unit", ["ms", "s", "minutes"])
def test_a_sentinel_is_no_limit_in_any_unit(read, limit, unit):
    text = f"submit,run_time,t,nodes\n0,50,{limit},1\n"
    assert shapes(read(text, columns=f"limit=t:{unit}")) == [(0, 1, 50, 50)]


def night(*rows):
    """Berlin repeats the hour from 2 to 3 o'clock."""
    text = "\n".join(["JobID|Submit|Start|End|ElapsedRaw|NNodes", *rows])
    return re.sub(r"\|(\d\d:\d\d)", r"|2024-10-27T\1:00", text)


@pytest.mark.parametrize(
    ("row", "wait", "run_time"),
    [
        ("1|01:00|01:00|04:00||1", "0", 14400),
        ("1|02:30|02:50|02:10||1", "1200", 1200),
        ("1|02:50|02:10|02:20||1", "1200", 600),
        ("1|01:00|02:10|03:10|3600|1", "7800", 3600),
        ("1|01:00|01:10|02:10|7200|1", "600", 7200),
    ],
)
def test_the_row_tells_which_pass_of_a_repeated_hour_is_meant(read, row, wait, run_time):
    workload = read(night(row), timezone="Europe/Berlin")
    assert (attribute(workload, "recorded_wait"), shapes(workload)[0][2]) == ([wait], run_time)
    assert not warnings(workload) and not lines(workload, "repairs")


def test_a_change_of_clocks_without_a_zone_is_named(read):
    workload = read(night("1|02:30|02:50|02:10|1200|1"))
    assert (shapes(workload)[0][2], "--timezone" in warnings(workload)) == (1200, True)


LIMITED = {"partitions": [{"name": "all", "max_running_jobs_per_user": 1}]}


@pytest.mark.parametrize(
    ("column", "request_", "words"),
    [
        ("user", {"settings": LIMITED}, "max_running_jobs_per_user"),
        ("user", {"scheduler": "easy:order=multifactor"}, "fair share"),
        ("qos", {"scheduler": "easy:order=multifactor,weight_fairshare=0,qos.high=5"}, "QOS"),
    ],
)
def test_a_rule_that_needs_a_missing_column_says_so(tmp_path, caplog, column, request_, words):
    for name in (column, "other"):
        (tmp_path / "log").write_text(f"submit,run_time,nodes,{name}\n0,5,1,high\n")
        simulate(jobs=tmp_path / "log", nodes=2, **request_)
        assert (words in caplog.text) == (name == "other")


def test_each_unit_that_a_note_advises_is_accepted(read):
    texts = [
        "submit,run_time,cores,gpus\n0,5,8,1\n0,5,1,0\n",
        "submit,start,end,nodes,cores,gpus\n0,0,5,1,8,1\n0,0,5,1,1,0\n",
    ]
    advised = [
        (text, unit)
        for text in texts
        for unit in set(re.findall(r"--unit (\w+)", " ".join(read(text, nodes=4).notes)))
    ]
    assert len(advised) == 3
    assert all(read(text, nodes=4, unit=unit).jobs for text, unit in advised)


def test_run_times_beside_submit_times_in_milliseconds_are_doubted(read):
    text = "submit,duration,nodes\n1735689600000,50000,1\n1735699600000,20000,1\n"
    assert "run_time=duration:ms" in warnings(read(text))
    assert not warnings(read(text, columns="run_time=duration:s"))
