"""`elastisim explain`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from elastisim_py.cli.printing import print_json, say, show
from elastisim_py.model.errors import listed
from elastisim_py.model.text import counted

EXAMPLE = "elastisim explain results --job 12"
_MOST_DETAILS = 3

_Row = tuple[str, float, str]  # a part's name, its seconds, and a remark


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("results", metavar="DIR", type=Path, help="a run's folder")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--job", metavar="ID", type=int, help="its id in the results (default: means over all)")
    add("--original-id", metavar="ID", help="or its id in the log that was replayed")


def main(arguments: Namespace) -> int:
    from elastisim_py.analysis.explanation import account as accounts

    table, job = accounts.read_run(arguments.results), arguments.job
    if arguments.original_id is not None:
        job = accounts.id_in_run(table, arguments.original_id)
    if job is None:
        account = accounts.account_of_jobs(table, table.jobs)
    else:
        account = accounts.account_of_job(table, job)
    if table.results and not table.results.summary.get("complete", True):
        account["notes"].insert(0, f"the run stopped early: {table.results.summary.get('error')}")
    if arguments.json:
        print_json(account)
        return 0
    show(
        f"Means over {counted(account['jobs'], 'job')} that started."
        if job is None
        else _story(account)
    )
    _show_parts(account)
    for note in account["notes"]:
        say(f"note: {note}")
    return 0


def _story(job: dict[str, Any]) -> str:
    known = {"original id": job["original_id"], "name": job["name"], "user": job["user"]}
    names = ", ".join(f"{label} {text}" for label, text in known.items() if text)
    text = f"Job {job['id']}{f' ({names})' if names else ''}"
    text += f" was submitted at {_seconds(job['submit'])}.\n"
    if job["end"] is None:
        return f"{text}It had not ended when the run stopped."
    ending = job["status"] if job["status"] in ("completed", "failed") else f"was {job['status']}"
    if job["start"] is None:
        return f"{text}It {ending} at {_seconds(job['end'])}, without having started."
    text += f"It started at {_seconds(job['start'])}"
    if others := job["ended_at_its_start"]:
        text += f", when job{'s' if len(others) > 1 else ''} {listed(others)} ended"
    return f"{text}, and {ending} at {_seconds(job['end'])}."


def _show_parts(account: dict[str, Any]) -> None:
    from elastisim_py.analysis.explanation.run_times import PARTS

    waits = [(part["reason"], part["seconds"], _remark(part)) for part in account["wait_parts"]]
    times = [
        (PARTS[name], seconds, "") for name, seconds in account["run_parts"].items() if seconds
    ]
    width = max([len("Start to end"), *(len(name) + 2 for name, _, _ in waits + times)])
    _show_sum("Wait", account["wait"], waits, width)
    _show_sum("Start to end", account["start_to_end"], times, width)


def _show_sum(title: str, total: float | None, rows: list[_Row], width: int) -> None:
    if total is None:
        return
    show(f"\n{title:<{width}}{_seconds(total):>14}")
    for name, seconds, remark in rows:
        share = f"{seconds / total:.0%}"
        show(f"{'  ' + name:<{width}}{_seconds(seconds):>14}{share:>6}  {remark}".rstrip())


def _remark(part: dict[str, Any]) -> str:
    from elastisim_py.analysis.explanation.waits import MEANINGS

    details = [f"{name} ({_seconds(seconds)})" for name, seconds in part["details"].items()]
    if len(details) > _MOST_DETAILS:
        details[_MOST_DETAILS:] = ["..."]
    return ": ".join(filter(None, [MEANINGS.get(part["reason"]), ", ".join(details)]))


def _seconds(value: float) -> str:
    return f"{value:,.1f} s".replace(".0 ", " ") if value >= 100 else f"{value:.4g} s"
