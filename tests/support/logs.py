"""Short ways to write a log, and to look at the workload that it gives."""

T0 = 1_735_689_600  # 2025-01-01
_TIMES = ("Submit", "Eligible", "Start", "End")


def sacct(header, *rows):
    """Rows with `|` between their cells. Times that are small numbers count from `T0`."""
    names = header.split("|")

    def dated(row):
        cells = row.split("|")
        for at, name in enumerate(names[: len(cells)]):
            if name in _TIMES and cells[at].isdigit() and int(cells[at]) < 1e8:
                cells[at] = str(T0 + int(cells[at]))
        return "|".join(cells)

    return "".join(f"{line}\n" for line in (header, *map(dated, rows)))


def shapes(workload):
    """Each job's submit time, size, run time and limit."""
    return [
        (job.submit_time, job.num_nodes_min, float(job.arguments["run_time"]), job.walltime)
        for job in workload.jobs
    ]


def attribute(workload, name):
    return [job.attributes.get(name) for job in workload.jobs]


def lines(workload, kind):
    return {reason: entry["lines"] for reason, entry in workload.origin["rows"][kind].items()}


def warnings(workload):
    return "\n".join(note for note in workload.notes if note.startswith("warning"))
