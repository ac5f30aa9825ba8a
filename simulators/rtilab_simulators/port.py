"""Put a simulated device behind something that pyserial can open."""

import os
import select
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress

from rtilab_simulators.domes.controller import SerialDevice

POLL_S = 0.02


class SimulatedPort:
    """A pseudo-terminal, or a loopback socket where the system has none. `name` is what to open."""

    def __init__(self, device: SerialDevice, *, use_socket: bool = sys.platform == "win32") -> None:
        self.device = device
        self._closing, self._is_closed = ExitStack(), threading.Event()
        self.name, serve = self._listen_on_socket() if use_socket else self._listen_on_pty()
        self._thread = threading.Thread(target=serve, name="simulated port", daemon=True)
        self._thread.start()

    def _listen_on_pty(self) -> tuple[str, Callable[[], None]]:
        import tty

        ours, theirs = os.openpty()
        self._closing.callback(os.close, ours)
        self._closing.callback(os.close, theirs)
        tty.setraw(theirs)
        return os.ttyname(theirs), lambda: self._relay(
            ours, lambda: os.read(ours, 4096), lambda b: os.write(ours, b)
        )

    def _listen_on_socket(self) -> tuple[str, Callable[[], None]]:
        server = self._closing.enter_context(socket.create_server(("127.0.0.1", 0)))

        def serve() -> None:
            while self._wait_for(server.fileno()):
                with server.accept()[0] as client:
                    self._relay(client.fileno(), lambda: client.recv(4096), client.sendall)

        return f"socket://127.0.0.1:{server.getsockname()[1]}", serve

    def _wait_for(self, descriptor: int) -> bool:
        while not self._is_closed.is_set():
            if select.select([descriptor], [], [], POLL_S)[0]:
                return True
        return False

    def _relay(self, descriptor: int, read: Callable[[], bytes], write: Callable[[bytes], object]) -> None:
        with suppress(OSError):
            write(self.device.boot())
            while self._wait_for(descriptor) and (data := read()):
                write(self.device.receive(data))

    def close(self) -> None:
        """To the driver, this is the cable coming out."""
        self._is_closed.set()
        self._thread.join()
        self._closing.close()
