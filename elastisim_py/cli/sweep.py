"""`elastisim sweep`."""

from __future__ import annotations

import webbrowser
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from elastisim_py.cli.printing import FAILED, ProgressBar, print_json, say, show
from elastisim_py.formats.sweeps.folder import REPORT_NAME

EXAMPLE = (
    "elastisim sweep sweep.yaml --out study --open\n"
    "  elastisim sweep sweep.yaml --out study --cluster tcp://scheduler:8786"
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("spec", metavar="SPEC", help="what to vary, as YAML or JSON")
    add("--out", metavar="DIR", default="sweep", help="the sweep's folder (default: sweep)")
    add("--workers", metavar="N", type=int, help="local processes (default: one for each core)")
    add("--cluster", metavar="ADDRESS", help="simulate on the workers of this Dask scheduler")
    add("--open", action="store_true", help="show the report in a browser")


def main(arguments: Namespace) -> int:
    from elastisim_py.experiments.sweep.study import Study

    report = Path(arguments.out, REPORT_NAME)
    with closing(ProgressBar("runs")) as bar:
        study = Study(arguments.spec, arguments.out, lambda text: bar.say(f"note: {text}"))
        with study.store.claim():
            try:
                result = study.run(arguments.workers, arguments.cluster, bar.show)
            except KeyboardInterrupt:
                bar.say("Interrupted. The same command goes on from here.")
                raise
            result.write_report()
    for note in result.notes:
        say(f"note: {note}")
    for failure in result.failures:
        say(f"error: {failure}")
    counts = {name: study.counts[name] for name in ("simulated", "reused", "failed")}

    from elastisim_py.analysis.sweeps import as_json, as_text

    if arguments.json:
        texts = {"report": str(report), "notes": result.notes, "errors": result.failures}
        print_json({"runs": len(result.runs), **counts, **texts, **as_json(result)})
    else:
        show(as_text(result) + "\n")
        print(
            f"Runs    {len(result.runs):,} ({', '.join(f'{n:,} {c}' for c, n in counts.items())})"
        )
        print(f"Table   {report.with_name('table.csv')}\nReport  {report}")
    if arguments.open and not webbrowser.open(report.absolute().as_uri()):
        say("note: there is no browser here to open the report")
    return FAILED if result.failures else 0
