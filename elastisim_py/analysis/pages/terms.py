"""The terms that a page explains, each where it first appears."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from html import escape

# A page adds the terms of its own subject with `Page.define`.
COMMON_TERMS = {
    "ECDF": "empirical cumulative distribution function. For each value, it gives the share that "
    "is no greater. A curve that lies higher means smaller values.",
    "Makespan": "the time from the first submission to the end of the last job.",
    "Turnaround": "the time from a job's submission to its end.",
    "Bounded slowdown": "turnaround over run time, which counts as at least 10 s. It is 1 for a "
    "job that neither waited nor lost time.",
    "Goodput": "the utilization, without lost work and the time for checkpoints and restarts.",
    "Lost work": "what a job had done since its last checkpoint when it was requeued, was "
    "cancelled or lost a node.",
    "Failed job": "one that lost a node and was not requeued. In a log, also one that crashed or "
    "was cancelled.",
    "95th percentile": "the value that only 5% exceed.",
    "Quartile": "a quarter of the values lie below the first (Q1), and a quarter above the third "
    "(Q3).",
    "Fairness": "Jain's index of the users' mean bounded slowdowns: 1 if all fare alike, and near "
    "0 if one fares far worse than many others.",
    "Rank correlation": "Spearman's coefficient: 1 if two quantities rise together, -1 if one "
    "falls as the other rises, and 0 if they are unrelated.",
}


class Glossary:
    """The terms that a page has not yet used."""

    def __init__(self) -> None:
        self._waiting = dict(COMMON_TERMS)
        self._explained: set[str] = set()

    def define(self, terms: Mapping[str, str]) -> None:
        self._waiting |= {term: text for term, text in terms.items() if term not in self._explained}

    def explain(self, texts: Iterable[object]) -> str:
        """HTML that explains the terms which are new in `texts`, or nothing."""
        text = "\n".join(map(str, texts))
        lines = []
        for term in [term for term in self._waiting if _is_in(term, text)]:
            lines.append(f"<dfn>{escape(term)}</dfn>: {escape(self._waiting.pop(term))}")
            self._explained.add(term)
        if not lines:
            return ""
        return f'<p class="terms">{"<br>".join(lines)}</p>'


def _is_in(term: str, text: str) -> bool:
    """As a whole word, or its plural. Only an abbreviation must match in its letter case."""
    flags = re.NOFLAG if term.isupper() else re.IGNORECASE
    return bool(re.search(rf"(?<!\w){re.escape(term)}s?(?!\w)", text, flags))
