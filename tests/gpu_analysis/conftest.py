import json

import pandas as pd
import pytest

from elastisim_py.cli import main


def no_constant(name):
    raise AssertionError(f"{name} is not JSON")


@pytest.fixture
def command(tmp_path, capsys):
    """Runs `analyze gpu --json`, and returns its status and what it printed."""

    def command(*words):
        status = main(["analyze", "gpu", *map(str, words), "--json", "--out", f"{tmp_path}/out"])
        return status, json.loads(capsys.readouterr().out, parse_constant=no_constant)

    return command


@pytest.fixture
def analyze(command):
    def analyze(*words):
        status, printed = command(*words)
        assert status == 0, printed
        return printed

    return analyze


@pytest.fixture
def refusal(command):
    def refusal(*words):
        status, printed = command(*words)
        assert status == 2
        [message] = printed["errors"]
        return message

    return refusal


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    return write


@pytest.fixture
def tidy(write):
    """A file from the samples of each (job, node, GPU), which are ten seconds apart."""

    def tidy(series):
        rows = [
            (10 * step, *gpu, value)
            for gpu, values in series.items()
            for step, value in enumerate(values)
        ]
        columns = ["timestamp", "job_id", "node", "gpu_id", "gpu_utilization"]
        return write("tidy.csv", pd.DataFrame(rows, columns=columns).to_csv(index=False))

    return tidy


@pytest.fixture
def table(tmp_path):
    return lambda name: pd.read_parquet(tmp_path / "out" / f"{name}.parquet")
