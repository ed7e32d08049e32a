"""The dependencies and requests in a submit line, which is read as sbatch reads its arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator

from elastisim_py.formats.logs.log import AFTER_START, ALTERNATIVE, SINGLETON

# The options of sbatch, salloc and srun that take no word after them, from Slurm's slurm_opt.c.
_LONG_FLAGS = (
    *("async", "bcast", "bell", "compress", "consolidate-segments", "contiguous", "exact"),
    *("disable-status", "exclusive", "external", "external-launcher", "get-user-env", "hold"),
    *("ignore-pbs", "immediate", "interactive", "kill-command", "kill-on-bad-exit", "label"),
    *("multi-prog", "nice", "no-allocate", "no-bell", "no-kill", "no-requeue", "no-shell"),
    *("oom-kill-step", "overcommit", "overlap", "oversubscribe", "parsable", "preserve-env"),
    *("propagate", "pty", "quiet", "quit-on-interrupt", "reboot", "requeue", "resv-ports"),
    *("send-libs", "spread-job", "spread-segments", "stepmgr", "test-only", "unbuffered"),
    *("use-min-nodes", "verbose", "wait", "wait-for-children", "whole", "x11"),
)
_SHORT_OPTION = re.compile(r"-[HOsQvWXlZEu]*(?:[kIK].*|(\w)(.*))?")
_FREE_TEXT = ("J", "job-name", "comment", "C", "constraint", "export", "extra")
_ON_AN_END = ("afterok", "afterany", "afternotok", "aftercorr", "afterburstbuffer")
_CONDITION = re.compile(r"after[a-z]*:\d|singleton", re.I)
_MOST_TASKS = 100_000


def dependency_option(line: str) -> str:
    """The value of the last `--dependency`. After the script, a `-d` is the script's own."""
    found, is_wrapped = "", False
    for name, value in _options(line.split()[1:]):
        is_wrapped |= name == "wrap"
        # The line has lost its quotes, so the options of a wrapped command look like sbatch's.
        is_slurms = _CONDITION.match(value) or not is_wrapped
        if is_slurms and (name == "d" or (len(name) > 2 and "dependency".startswith(name))):
            found = value
    return found


def is_exclusive(line: str) -> bool:
    """`--exclusive=user` does not count, since such jobs still share nodes."""
    return "--exclusive" in line and _last_value(line, "exclusive") == ""


def cores_per_task(line: str) -> float:
    """1 unless the line states more."""
    value = (_last_value(line, "c", "cpus-per-task") if "-c" in line else None) or ""
    return float(value) if re.fullmatch(r"[1-9]\d{0,8}", value) else 1.0


def constraint_option(line: str) -> str:
    """The value of the last `--constraint`."""
    return _last_value(line, "C", "constraint") or "" if "-c" in line.lower() else ""


def _last_value(line: str, *names: str) -> str | None:
    found = None
    for name, value in _options(line.split()[1:]):
        if name == "wrap":
            break  # what follows may be the wrapped command's
        if name in names:
            found = value
    return found


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    """The name and value of each option before the script."""
    remaining = iter(words)
    name, has_script = "", True
    for word in remaining:
        if word.startswith("--"):
            name, has_value, value = word[2:].partition("=")
            if not has_value and not any(flag.startswith(name) for flag in _LONG_FLAGS):
                value = next(remaining, "")
        elif short := _SHORT_OPTION.fullmatch(word):
            name, value = short[1] or "", short[2] or ""
            if name and not value and has_script | (name == "d"):
                value = next(remaining, "")
        elif word == ":" or not has_script or (name in _FREE_TEXT and not re.search("[./]", word)):
            continue  # the next component, or more words of a value
        else:
            return
        has_script &= name != "wrap"
        yield name, value.strip("'\"")


def conditions_in(text: str, own_id: str) -> str:
    """A list such as `afterok:7:8_[1-2],singleton`, or of plain ids, as `Log` keeps it."""
    text = re.sub(r"(\d+)_\[([\d,-]+)\]", _tasks, re.sub(r"\(\w*\)", "", text))
    words = []
    for condition in filter(None, re.split(r"[][,;?'\"\s]+", text)):
        kind, *ids = condition.replace("_*", "").split(":")
        ids = [one.partition("+")[0] for one in ids]  # Slurm applies +minutes only to `after`
        if kind.lower() == "aftercorr" and "_" in own_id:
            words += [f"{one}_{own_id.partition('_')[2]}" for one in ids]
        elif kind.lower() in _ON_AN_END:
            words += ids
        elif kind.lower() == "after":
            words.append(AFTER_START)
        else:
            words += [SINGLETON] if kind.lower() == SINGLETON else [kind, *ids]
    return " ".join(word + ALTERNATIVE * ("?" in text) for word in words)


def _tasks(match: re.Match[str]) -> str:
    """`8_[1-3]` as `8_1:8_2:8_3`, or as the whole array if it is too long."""
    tasks: list[int] = []
    for first, last in re.findall(r"(\d{1,9})(?:-(\d{1,9}))?", match[2]):
        span = range(int(first), int(last or first) + 1)
        if len(tasks) + len(span) > _MOST_TASKS:
            return match[1]
        tasks += span
    return ":".join(f"{match[1]}_{task}" for task in tasks)
