"""The scheduler's end of the socket."""

from __future__ import annotations

import sys

import msgspec

from elastisim_py.model.errors import SimulationError
from elastisim_py.scheduling.job import Job
from elastisim_py.scheduling.mirror import Mirror, Schedule, decode_message
from elastisim_py.scheduling.node import Node
from elastisim_py.scheduling.protocol import FINALIZE, INVOKE, InvocationType

__all__ = ["InvocationType", "Job", "Node", "pass_algorithm"]


def pass_algorithm(schedule: Schedule, url: str) -> None:
    """Answers the simulator at `url` with `schedule(jobs, nodes, system)` until the run ends.

    Exits with a message if the simulator dies or stops early.
    """
    try:
        serve(schedule, url)
    except SimulationError as error:
        raise SystemExit(f"error: {error}") from None


def serve(schedule: Schedule, url: str, timeout: float = 0.0) -> None:
    from elastisim_py.scheduling.channel import Channel

    mirror = Mirror(schedule)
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
            channel.send(mirror.answer(message))
    finally:
        channel.close()
    if message.get("code") != FINALIZE:
        raise SimulationError(f"the simulator sent the unknown code {message.get('code')!r}")
    if "error" in message:
        raise SimulationError(f"the simulator stopped early: {message['error']}")
