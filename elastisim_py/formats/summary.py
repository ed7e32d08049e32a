"""`summary.json`: what was run, whether it finished, and the headline figures."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from elastisim_py.formats.staged_file import StagedFile
from elastisim_py.model.errors import InputError

SUMMARY_NAME = "summary.json"
FORMAT_VERSION = 1

Summary = dict[str, Any]


def summary_text(summary: Summary) -> str:
    return json.dumps(summary, indent=2) + "\n"


def lacks_jitter(summary: Summary) -> bool:
    """Whether its jobs slowed each other, at submit times that no jitter had moved."""
    steps = (summary.get("workload") or {}).get("transformations", ())
    return bool(summary.get("contention")) and not any("jitter" in step for step in steps)


def write_summary(summary: Summary, path: Path) -> None:
    file = StagedFile(path)
    file.write(summary_text(summary))
    file.commit()


def read_summary(path: Path) -> Summary:
    try:
        summary: Summary = dict(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: broken JSON: {error}") from None
    if summary.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path}: this release cannot read version {summary.get('format_version')}"
        )
    return summary
