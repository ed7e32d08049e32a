"""The command `elastisim`. Each command imports what it needs only when it runs."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence

from elastisim_py.cli.arguments import parse_arguments
from elastisim_py.cli.printing import INTERRUPTED, print_error
from elastisim_py.model.errors import ElastisimError


def main(words: Sequence[str] | None = None) -> int:
    """Carries out a command line, and returns its exit status."""
    # Without this, NumPy's idle threads spin for a tenth of a second after its import.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    arguments = parse_arguments(sys.argv[1:] if words is None else words)
    if arguments.command != "schedule":  # a script's own child processes would inherit it
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status: int = arguments.main(arguments)
        sys.stdout.flush()
    except ElastisimError as error:
        return print_error(error, as_json=getattr(arguments, "json", False))
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return status
