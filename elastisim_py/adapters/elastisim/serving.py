"""The scheduler's end of the socket."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping

import msgspec

from elastisim_py.adapters.elastisim.client import Client, Schedule, decode_message
from elastisim_py.adapters.elastisim.protocol import FINALIZE, INVOKE
from elastisim_py.model.errors import SimulationError

USUAL_URL = "ipc:///tmp/elastisim.ipc"

# Takes a script's `schedule` function, and the URL that the script names, if any.
Host = Callable[[Schedule, str | None], None]
script_host: Host | None = None  # set while we run a script, whose URL we then choose


def pass_algorithm(schedule: Schedule, url: str | None = None) -> None:
    """Answers the simulator at `url` with `schedule(jobs, nodes, system)` until the run ends.

    Exits with a message if the simulator dies or stops early.
    """
    if script_host:
        script_host(schedule, url)
        return
    try:
        serve(schedule, url or USUAL_URL)
    except SimulationError as error:
        raise SystemExit(f"error: {error}") from None


def serve(
    schedule: Schedule, url: str, timeout: float = 0.0, options: Mapping[str, str] | None = None
) -> None:
    """Answers the simulator at `url` until the run ends. Raises `SimulationError`."""
    from elastisim_py.adapters.elastisim.channel import Channel

    client = Client(schedule, options)
    channel = Channel(url, "simulator", bind=False)
    try:
        channel.await_peer(timeout, lambda text: print(text, file=sys.stderr))
        while True:
            try:
                message = decode_message(channel.receive())
            except msgspec.DecodeError as error:
                raise SimulationError(
                    f"the simulator sent an unreadable message: {error}"
                ) from None
            if message.get("code") != INVOKE:
                break
            channel.send(client.answer(message))
    finally:
        channel.close()
    if message.get("code") != FINALIZE:
        raise SimulationError(f"the simulator sent the unknown code {message.get('code')!r}")
    if "error" in message:
        raise SimulationError(f"the simulator stopped early: {message['error']}")
