"""Reading measured times."""

import gzip

import pytest

from elastisim_py import InputError
from elastisim_py.features.training.formats.layouts import Defaults
from elastisim_py.features.training.formats.measurements import read_measurements

UNEQUAL = -1


def read(path, **defaults):
    """For each network: nodes, GPUs per node, batch size and step time."""
    columns = ["nodes", "gpus_per_node", "batch_size", "step_time"]
    networks = read_measurements(path, Defaults(**defaults)).networks
    return {name: rows[columns].fillna(UNEQUAL).values.tolist() for name, rows in networks.items()}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    ("text", "defaults", "rows"),
    [
        ("nodes,batch_size,step_time\n2,8,0.5\n4,8,\n", {}, [[2, 1, 8, 0.5]]),
        ("nodes,batch_size,step_time\n2,8,0.5", {"gpus_per_node": 4}, [[2, 4, 8, 0.5]]),
        ("nodes,gpus,global_batch_size,step_time\n2,8,64,1", {}, [[2, 4, 8, 1]]),
        ("model,nodes,batch_size,step_time\nnet,2,8,1\nTotal,2,8,1", {}, [[2, 1, 8, 1]]),
        ("Nodes,GPUs/node,batch_size,step_time\n2,4,8,1", {}, [[2, 4, 8, 1]]),
        ("nodes,gpus,batch_size,step_time\n2,7,8,1", {}, [[2, UNEQUAL, 8, 1]]),
        (
            "gpus,batch_size,step_time\n2,8,1\n6,8,1\n8,8,1",
            {"gpus_per_node": 4},
            [[1, 2, 8, 1], [2, UNEQUAL, 8, 1], [2, 4, 8, 1]],
        ),
        # 100 samples are 13 batches, which are 7 steps on two GPUs.
        ("nodes,batch_size,epoch_time,samples\n2,8,14,100", {}, [[2, 1, 8, 2]]),
        ("nodes,batch_size,epoch_time\n2,8,14", {"samples": 100}, [[2, 1, 8, 2]]),
        ("nodes,global_batch_size,epoch_time,samples\n3,10,7,70", {}, [[3, 1, 10 / 3, 1]]),
        ("Runs\n\nNodes;Batch size;Step time (s)\r\n2;8;0,5\r\n", {}, [[2, 1, 8, 0.5]]),
        (
            "placement,local_bsz,step_time,sync_time\n44,8,1,0.1\n13,8,2,0.1",
            {},
            [[2, 4, 8, 1], [2, UNEQUAL, 8, 2]],
        ),
        ("global_batch_size,4,16,32\n64,2,4,\n", {}, [[1, 4, 16, 0.5], [2, 8, 4, 0.25]]),
        ("global_batch_size,4\n64,2\n", {"gpus_per_node": 2}, [[2, 2, 16, 0.5]]),
    ],
)
def test_layouts(tmp_path, text, defaults, rows):
    assert read(write(tmp_path / "net.csv", text), **defaults) == {"net": rows}


def test_networks_are_named_by_column_file_or_folder(tmp_path):
    one = "nodes,batch_size,step_time\n1,8,1"
    write(tmp_path / "t4/a/placements.csv", "placement,local_bsz,step_time\n1,8,1")
    write(tmp_path / "t4/a/scalability.csv", "num_nodes,num_replicas,local_bsz,step_time\n6,6,8,2")
    write(tmp_path / "t4/jobs/list.csv", "name,time\nx,1")
    write(tmp_path / "v100/a.csv", one)
    write(tmp_path / "both.csv", "model,nodes,batch_size,step_time\nb,1,8,1\n007,1,8,1")
    (tmp_path / "c.1.csv.gz").write_bytes(gzip.compress(one.encode()))

    assert set(read(tmp_path)) == {"t4/a", "v100/a", "b", "007", "c.1"}
    both_files = {"a": [[1, 1, 8, 1], [6, 1, 8, 2]]}
    assert read(tmp_path / "t4") == read(tmp_path / "t4/a") == both_files
    assert read(tmp_path / "t4/a/scalability.csv") == {"a": [[6, 1, 8, 2]]}
    assert "list.csv" in read_measurements(tmp_path, Defaults()).notes[-1]


def test_one_gpu_on_each_node_is_not_assumed_silently(tmp_path):
    path = write(tmp_path / "net.csv", "nodes,cards,batch_size,step_time\n2,4,8,1")
    assert "each node has one GPU" in read_measurements(path, Defaults()).notes[0]
    assert not read_measurements(path, Defaults(gpus_per_node=4)).notes


def test_a_step_beside_its_epoch_tells_the_samples(tmp_path):
    path = write(tmp_path / "net.csv", "nodes,gpus,batch_size,step_time,epoch_time\n2,4,8,0.5,50")
    assert read_measurements(path, Defaults()).networks["net"]["samples"].tolist() == [100 * 4 * 8]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n1,2", "expected a column step_time"),
        ("nodes,batch_size,step_time\n", "no measured times"),
        ("nodes,batch_size,step_time\n1,8,1\n2,8,-1", "csv:3: step_time must be"),
        ("nodes,batch_size,step_time\n1,8,fast", "csv:2: step_time is 'fast'"),
        ("nodes,batch_size,step_time\n1.5,8,1", "nodes must be a whole number"),
        ("nodes,batch_size,step_time\n1e9,8,1", "nodes must be a whole number"),
        ("nodes,step_time\n1,1", "needs batch_size"),
        ("gpus,batch_size,step_time\n8,8,1", "--gpus-per-node"),
        ("nodes,gpus_per_node,batch_size,step_time\n1,4,8,1\n2,,8,1", "csv:3: a row needs two"),
        ("network,nodes,batch_size,step_time\na,1,8,1\n,2,8,1", "csv:3: .* names no network"),
        ("nodes,batch_size,epoch_time\n1,8,1", "--samples"),
        ("nodes,gpus,batch_size,step_time\n4,2,8,1", "fewer gpus than nodes"),
        ("nodes,gpus,gpus_per_node,batch_size,step_time\n2,4,4,8,1", "nodes times gpus_per_node"),
        ("nodes,gpus,batch_size,global_batch_size,step_time\n2,4,8,8,1", "batch_size times"),
        ("nodes,num_nodes,batch_size,step_time\n1,1,8,1", "both give the nodes"),
        ("placement,local_bsz,step_time\n4x,8,1", "one digit for each node"),
        ("global_batch_size,1,2\n64,1,-2", "csv:2: .* steps per second"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "net.csv", text))


@pytest.mark.parametrize(
    ("step_time", "samples"), [("0,212", "12.811"), ("0.212", "12,811"), ("2", "12.811")]
)
def test_samples_in_thousands(tmp_path, step_time, samples):
    text = f"nodes;batch_size;step_time;samples\n1;64;{step_time};{samples}\n"
    [rows] = read_measurements(write(tmp_path / "a.csv", text), Defaults()).networks.values()
    assert list(rows["samples"]) == [12811]


def test_a_count_with_the_tables_decimal_mark_is_refused(tmp_path):
    path = write(tmp_path / "a.csv", "nodes,batch_size,step_time,samples\n1,64,0.212,12.811\n")
    with pytest.raises(InputError, match=r"a.csv:2: samples is '12.811', and its point may mark"):
        read(path)


def test_rows_without_a_time_are_counted(tmp_path):
    text = "gpus,gpus_per_node,batch_size,step_time\n1,4,64,0.2\n2,4,64,n/a\n4,4,64,\n"
    [note] = read_measurements(write(tmp_path / "a.csv", text), Defaults()).notes
    assert note.endswith("a.csv:3: left out 2 row(s) without a time")
