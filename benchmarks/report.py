"""The cost of `elastisim report` on large runs, and how its page then answers in Chromium.

python benchmarks/report.py [--jobs 100000] [--keep DIR]
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from measure import ELASTISIM, finish, print_header, print_row, start
from scaling import MODEL, Study

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.browser import CHROMIUM, DRIVER, open_browser

MOST_MEGABYTES = 10

# It lasts until the frame after the change is on the screen.
_TIMED = """
const [zoom, x, done] = arguments, plot = document.querySelector(".plot");
const box = plot.getBoundingClientRect(), began = performance.now();
const pointer = new MouseEvent("mousemove", { clientX: box.x + x, clientY: box.y + 300 });
Promise.resolve(zoom ? Plotly.relayout(plot, { "xaxis.range": zoom }) : plot.dispatchEvent(pointer))
  .then(() => requestAnimationFrame(() => setTimeout(() => done(performance.now() - began))));
"""


def simulate(study: Study, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    jobs = [job | {"name": f"sample_{index:06}"} for index, job in enumerate(study.draw())]
    (folder / "model.json").write_text(json.dumps(MODEL))
    (folder / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    options = ["--jobs", "jobs.json", "--nodes", study.nodes, "--scheduler", study.policy]
    finish(start([*ELASTISIM, "run", *options], folder))


def in_browser(page: Path) -> list[str]:
    """Each time is followed by the CPU time of the page's thread, which other load hardly moves."""
    with tempfile.TemporaryDirectory() as scratch, open_browser(Path(scratch)) as browser:
        driver = browser.driver

        def cpu_seconds() -> float:
            figures = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            return next(figure["value"] for figure in figures if figure["name"] == "ThreadTime")

        def timed(zoom: list[float] | None, x: int) -> tuple[float, float]:
            before = cpu_seconds()
            return driver.execute_async_script(_TIMED, zoom, x), 1000 * (cpu_seconds() - before)

        driver.execute_cdp_cmd("Performance.enable", {})
        began = time.perf_counter()
        browser.open(page)
        cells = [f"{time.perf_counter() - began:.1f} s ({cpu_seconds():.1f})"]
        # The chart may open on a part. Its invisible trace spans the whole period.
        first, last = browser.run(
            "return arguments[0].data[0].x", browser.chart("Nodes over time").plot
        )
        zooms = ([first, first + (last - first) / 100], [first, last], None)
        rounds = [[timed(zoom, x) for zoom in zooms] for x in range(200, 1000, 100)]
        if complaints := browser.complaints():
            sys.exit(f"{page}: {complaints}")
    for times in zip(*rounds, strict=True):
        wall, cpu = map(statistics.median, zip(*times, strict=True))
        cells.append(f"{wall:.0f} ms ({cpu:.0f})")
    return cells


def measure(what: str, study: Study, folder: Path) -> bool:
    """Whether the page is small enough."""
    if not (folder / "results" / "summary.json").exists():
        simulate(study, folder)
    with (folder / "results" / "node_utilization.csv").open("rb") as file:
        rows = sum(piece.count(b"\n") for piece in iter(lambda: file.read(1 << 24), b""))
    cost = finish(start([*ELASTISIM, "report", "results"], folder))
    page = folder / "report.html"
    megabytes = page.stat().st_size / 1e6
    writing = f"{cost.cpu_seconds:.1f} s, {cost.megabytes:,.0f} MB"
    print_row(what, f"{rows / 1e6:.1f} million", writing, f"{megabytes:.1f} MB", *in_browser(page))
    return megabytes < MOST_MEGABYTES


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--keep", metavar="DIR", type=Path, help="keep the runs there, for reuse")
    arguments = parser.parse_args()
    if not (CHROMIUM and DRIVER):
        sys.exit("chromium and chromedriver must be on the PATH")
    count = arguments.jobs
    studies = {
        "rigid, 1,024 nodes": Study(count, 1024, "easy"),
        "malleable, 256 nodes": Study(count, 256, "malleable_min", widest=32, malleable=True),
        "rigid, 100,000 nodes": Study(count, 100_000, "fcfs", widest=512),
    }
    in_page = ("opening", "zoom in", "zoom out", "hover")
    print_header(f"{count:,} jobs", "node rows", "writing (CPU, memory)", "page", *in_page)
    with tempfile.TemporaryDirectory() as scratch:
        root = (arguments.keep or Path(scratch)).resolve()
        fits = [
            measure(what, study, root / f"{count}-{study.nodes}") for what, study in studies.items()
        ]
    if not all(fits):
        sys.exit(f"a page is larger than {MOST_MEGABYTES} MB")


if __name__ == "__main__":
    main()
