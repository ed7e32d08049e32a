"""One end of a ZeroMQ PAIR that notices when the other end is gone.

ZeroMQ hides disconnections, so a plain `recv` would wait for ever. A time limit on replies would
take a slow peer for a dead one. So we wait without limit, and watch the socket's events meanwhile.
"""

from __future__ import annotations

import struct
import time
from collections.abc import Callable

import zmq

from elastisim_py.model.errors import SimulationError

_POLL_MS = 50
_NOTICE_AFTER = 1.0
_LINGER_MS = 2000


class PeerGoneError(SimulationError):
    pass


class Channel:
    """`peer` names the other side in messages."""

    def __init__(self, url: str, peer: str, *, bind: bool) -> None:
        self._url = url
        self._peer = peer
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.PAIR)
        self._socket.rcvtimeo = self._socket.sndtimeo = _POLL_MS
        self._socket.reconnect_ivl = 10
        self._socket.tcp_keepalive = 1  # a peer's machine can vanish without closing anything
        self._socket.tcp_keepalive_idle = 60
        self._opens = zmq.EVENT_ACCEPTED if bind else zmq.EVENT_CONNECTED
        events = self._opens | zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_SUCCEEDED
        self._monitor = self._socket.get_monitor_socket(events)
        self._connections = 0
        self._has_met = False
        try:
            (self._socket.bind if bind else self._socket.connect)(url)
        except zmq.ZMQError as error:
            self.close()
            raise SimulationError(f"cannot use the socket {url}: {error.strerror}") from None

    def await_peer(
        self,
        timeout: float,
        notify: Callable[[str], None],
        check: Callable[[], None] = lambda: None,
    ) -> None:
        """A timeout of 0 waits for ever. `check` may raise to say that the peer will never come."""
        started, notified = time.monotonic(), False
        while not self._has_met:
            self._read_events(_POLL_MS)
            if self._has_met:
                break
            check()
            waited = time.monotonic() - started
            if timeout and waited > timeout:
                raise PeerGoneError(f"no {self._peer} came to {self._url} within {timeout:g} s")
            if waited > min(_NOTICE_AFTER, timeout / 2 or _NOTICE_AFTER) and not notified:
                notified = True
                limit = f" (for up to {timeout:g} s)" if timeout else ""
                notify(f"waiting for a {self._peer} at {self._url}{limit}")

    def send(self, message: bytes) -> None:
        while True:
            try:
                self._socket.send(message)
                return
            except zmq.Again:
                self._check_peer()

    def receive(self) -> bytes:
        while True:
            try:
                return self._socket.recv()
            except zmq.Again:
                try:
                    self._check_peer()
                except PeerGoneError:
                    if not self._socket.poll(_POLL_MS):  # its last message may still be on the way
                        raise

    def close(self, farewell: bytes = b"") -> None:
        self._read_events()
        if farewell and self._connections and self._socket.poll(_POLL_MS, zmq.POLLOUT):
            self._socket.send(farewell)
        self._socket.disable_monitor()
        self._context.destroy(linger=_LINGER_MS if farewell and self._connections else 0)

    def _check_peer(self) -> None:
        self._read_events()
        if self._has_met and not self._connections:
            raise PeerGoneError(f"the {self._peer} has closed its connection or died")

    def _read_events(self, wait_ms: int = 0) -> None:
        while self._monitor.poll(wait_ms):
            (event,) = struct.unpack_from("=H", self._monitor.recv_multipart()[0])
            self._has_met |= event == zmq.EVENT_HANDSHAKE_SUCCEEDED
            self._connections += (event == self._opens) - (event == zmq.EVENT_DISCONNECTED)
            wait_ms = 0
