"""A network with round numbers, and jobs and measurements of it."""

from itertools import product

from support.inputs import ROOT

from elastisim_py.features.training.model import Network, Parameters

MODEL = ROOT / "workloads" / "training.yaml"
# What a node reads in a second, as the TCP window limits it at a latency of 510 µs.
READ_RATE = 2**22 / (2 * 510e-6)

# On one GPU a sample takes 10 ms and an update 20 ms. The gradients cross a node's link in 0.1 s.
PLAIN = Parameters(
    sample_flops=15e10,
    update_flops=30e10,
    host_contention=0,
    jitter=0,
    overlap=0.5,
    local_bytes=20e9,
    gradient_bytes=1.25e9,
    link_contention=0,
    connections=1,
    latency=0,
)
FULL = PLAIN._replace(
    host_contention=0.1, jitter=0.05, local_bytes=2e9, link_contention=0.3, latency=0.02
)


def training_job(parameters, nodes, gpus, batch_size=10, batches=1, epochs=1, **sizes):
    return {
        "type": "rigid",
        "submit_time": 0,
        "num_nodes": nodes,
        "num_gpus_per_node": gpus,
        "application_model": MODEL,
        "arguments": Network(parameters, batch_size, batches, **sizes).arguments()
        | {"epochs": epochs},
    }


def steps_csv(path, nodes=(1, 2, 3, 4, 8), slowdown=lambda nodes: 1.0, name="net"):
    lines = ["network,nodes,gpus_per_node,batch_size,step_time,samples"]
    for n, gpus, batch in product(nodes, (1, 2, 4), (8, 32, 128)):
        time = float(FULL.step_time(n, gpus, batch)) * slowdown(n)
        lines.append(f"{name},{n},{gpus},{batch},{time!r},10000")
    path.write_text("\n".join(lines))
    return path
