"""Bytes become text, and cells become numbers, in the same way for every reader."""

import gc
import gzip
import json
import random
import tracemalloc

import pandas as pd
import pytest

from elastisim_py.cli import main
from elastisim_py.formats import files
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.logs import LogOptions, read_log
from elastisim_py.formats.text_tables import as_numbers, decimal_mark
from elastisim_py.model.errors import InputError

WESTERN = ["Müller", "é", "€5", "µs", "“x”", "ÅÄÖ", "\xa0", "||", "-1;", "\r\n", "7", "a,b"]
OTHERS = ["Иван", "王伟", "😀", "→│", "\x1b[0m"]
IVAN = "id,user,submit,run_time,nodes\n1,Иван,0,10,1\n"


@pytest.fixture(autouse=True)
def _collect_garbage_again():
    """A command turns the collector off for the rest of its process."""
    yield
    gc.enable()


def read(path, encoding=""):
    found = files.InputFiles(Findings())
    found.name_encoding(path, encoding)
    text = found.read_text(path)
    found.findings.raise_errors()
    return text, found.findings.notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_promised_encoding_gives_back_any_text(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(files, "_PIECE", 16)
    draw, path = random.Random(1), tmp_path / "file"
    words = WESTERN if encoding == "cp1252" else WESTERN + OTHERS
    for _ in range(100):
        text = "x" * draw.choice([0, 1, 40]) + ",".join(draw.choices(words, k=draw.randint(1, 30)))
        data = f"{text}.".encode(encoding)
        path.write_bytes(draw.choice([bytes, gzip.compress])(data))
        whole, notes = read(path)
        assert whole == f"{text}."
        assert len(notes) == (not encoding.startswith("utf-8") and not data.isascii())
        streamed = []
        lines = "\n".join(files.text_pieces(path, None, "", streamed))
        assert (lines, streamed) == (whole.replace("\r\n", "\n"), notes)


@pytest.mark.parametrize("encoding", ["cp1251", "KOI8-R", "shift_jis", "utf-16-le", "utf-16-be"])
def test_any_other_encoding_can_be_named(tmp_path, encoding):
    (path := tmp_path / "log.csv").write_bytes(IVAN.encode(encoding))
    assert read(path, encoding) == (IVAN, [])
    assert list(files.text_pieces(path, None, encoding)) == [IVAN.rstrip()]
    assert list(read_log(path, LogOptions(encoding=encoding)).jobs["user"]) == ["Иван"]


def test_an_import_keeps_the_named_letters_or_says_what_it_took(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_bytes(IVAN.encode("cp1251"))
    assert main(["import", "log.csv", "--nodes", "1", "--out", "a"]) == 0
    assert "was read as Windows-1252" in capsys.readouterr().err
    assert main(["import", "log.csv", "--nodes", "1", "--out", "b", "--encoding", "cp1251"]) == 0
    assert "UTF-8" not in capsys.readouterr().err
    [job] = json.loads((tmp_path / "b" / "jobs.json").read_bytes())["jobs"]
    assert "Иван" in job["attributes"].values()
    assert main(["check", "b/configuration.yaml"]) == 0
    assert main(["check", "--jobs", "log.csv", "--nodes", "1", "--encoding", "zlib"]) == 2
    assert "expected an encoding such as cp1251" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "text"),
    [
        (
            "analyze gpu",
            "timestamp,node,gpu_id,job_id,gpu_utilization\n0,n,0,@,5\n1,n,0,@,5\n",
        ),
        ("validate dl", "network,nodes,batch_size,step_time\n@,1,8,1\n@,2,8,2\n@,4,8,3\n"),
        ("analyze graph", 'digraph { "@" [size=1] }'),
        (
            "analyze scaling --times 1:9,2:5 --job-times",
            "Job,Startup time,Service time,Classical time\n@,1,2,3\n",
        ),
    ],
)
def test_each_command_takes_an_encoding(tmp_path, monkeypatch, capsys, command, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "input.txt").write_bytes(text.replace("@", "Иван").encode("cp1251"))
    assert main([*command.split(), "input.txt"]) == 0
    assert "input.txt: it is not UTF-8, and was read as Windows-1252" in capsys.readouterr().err
    assert main([*command.split(), "input.txt", "--encoding", "cp1251"]) == 0
    assert "UTF-8" not in capsys.readouterr().err
    assert main([*command.split(), "input.txt", "--encoding", "utf-8"]) == 2
    assert "is not utf-8 text: the byte 0xc8 after" in capsys.readouterr().err


def test_gzip_of_many_members_is_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_PIECE", 1000)
    monkeypatch.setattr(files, "_KEPT_UNMEASURED", 5000)
    lines = [f"{number}\n" for number in range(5000)]
    path = tmp_path / "lines.gz"
    path.write_bytes(b"".join(gzip.compress(line.encode()) for line in lines) + bytes(512))
    assert read(path)[0] == "".join(lines)


def test_gzip_past_the_limit_is_refused_without_being_held(tmp_path, monkeypatch):
    for name, size in (("MAX_BYTES", 1 << 25), ("_KEPT_UNMEASURED", 1 << 20), ("_PIECE", 1 << 18)):
        monkeypatch.setattr(files, name, size)
    (path := tmp_path / "large.gz").write_bytes(gzip.compress(b"a" * (1 << 20)) * 33)
    tracemalloc.start()
    with pytest.raises(InputError, match="more than the limit of 32 MiB"):
        read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 23


@pytest.mark.parametrize(
    ("cells", "beside", "count", "measure"),
    [
        ("12.811", "7", 12811, 12.811),
        ("12.811", "0,25", 12811, 12811),
        ("12.811", "0.25", None, 12.811),
        ("12,811", "7", 12811, None),
        ("12,811", "0,25", None, 12.811),
        ("12,811", "0.25", 12811, 12811),
        ("12.811 0.5", "0,25", 12.811, 12.811),
        ("12.811 1.000.000", "0.25", 12811, 12811),
        ("12.811 3,5", "7", 12811, 12811),
        ("1.200 900", "7", 1200, None),
        ("1.200 900", "0.25", None, 1.2),
        ("4.000 8.000", "0.25", 4, 4),
        ("4.000 8.000", "0,25", 4000, 4000),
    ],
)
def test_a_separator_is_judged_by_its_column_and_its_table(cells, beside, count, measure):
    column = pd.Series(cells.split(), dtype="str", name="x")
    mark = decimal_mark([pd.Series([beside], dtype="str")])
    for whole, expected in ((True, count), (False, measure)):
        if expected is None:
            with pytest.raises(InputError, match=r"f:0: x is .* thousands or decimals"):
                as_numbers(column, "f", whole=whole, mark=mark)
        else:
            assert as_numbers(column, "f", whole=whole, mark=mark)[0] == expected
