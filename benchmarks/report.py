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

# Each lasts until the frame after the change is on the screen.
_TIMED = """
const plot = document.querySelector(".plot"), done = arguments[0];
const shown = () => new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
const timed = async (act) => {
  const began = performance.now();
  await act();
  await shown();
  return performance.now() - began;
};
const [first, last] = plot.layout.xaxis.range, box = plot.getBoundingClientRect();
const zoom = (part) => () =>
  Plotly.relayout(plot, { "xaxis.range": [first, first + part * (last - first)] });
const hover = (x) => () =>
  plot.dispatchEvent(new MouseEvent("mousemove", { clientX: box.x + x, clientY: box.y + 300 }));
(async () => {
  const times = [[], [], []];
  for (let i = 0; i < 9; i++) {
    for (const [k, act] of [zoom(0.01), zoom(1), hover(200 + 90 * i)].entries()) {
      times[k].push(await timed(act));
    }
  }
  done(times);
})();
"""


def simulate(study: Study, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    jobs = [job | {"name": f"sample_{index:06}"} for index, job in enumerate(study.draw())]
    (folder / "model.json").write_text(json.dumps(MODEL))
    (folder / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    options = ["--jobs", "jobs.json", "--nodes", study.nodes, "--scheduler", study.policy]
    finish(start([*ELASTISIM, "run", *options], folder))


def in_browser(page: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch, open_browser(Path(scratch)) as browser:
        began = time.perf_counter()
        browser.open(page)
        opening = time.perf_counter() - began
        browser.chart("Nodes over time")
        times = browser.driver.execute_async_script(_TIMED)
        if complaints := browser.complaints():
            sys.exit(f"{page}: {complaints}")
    return [f"{opening:.1f} s", *(f"{statistics.median(each):.0f} ms" for each in times)]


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
