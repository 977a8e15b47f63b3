"""Tells the coordinator that a long step is slow, not dead."""

import threading
from contextlib import suppress

import zmq

from protocol import control
from protocol.addresses import Address
from protocol.sockets import NOBLOCK, Sockets

_INTERVAL = 0.3


class Pulse(threading.Thread):
    """A step blocks the event loop, so this has a thread and a socket of its own."""

    def __init__(self, sockets: Sockets, life: int) -> None:
        super().__init__(daemon=True)
        self._sockets, self._busy = sockets, control.Busy(life=life).encode()
        self._stopping = threading.Event()
        # While the process works: the coordinator's address, and which round it is.
        self.working: tuple[Address, int] | None = None

    def run(self) -> None:
        socket, connected_to, before = None, None, None
        while not self._stopping.wait(_INTERVAL):
            working = self.working
            if working is not None and working == before:
                if socket is None or connected_to != working[0]:
                    if socket is not None:
                        socket.close()
                    socket, connected_to = self._sockets.client(zmq.DEALER, 4096), working[0]
                    socket.connect(f"tcp://{connected_to}")
                with suppress(zmq.Again):
                    socket.send(self._busy, NOBLOCK)
            before = working
        if socket is not None:
            socket.close()

    def stop(self) -> None:
        self._stopping.set()
        self.join()
