"""Put a simulated device behind something that pyserial can open, on a cable that can misbehave."""

import os
import random
import select
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from pydantic import Field

from rtilab.core.documents import Document, Number
from rtilab_simulators.domes.controller import SerialDevice

POLL_S = 0.01


class LineFaults(Document):
    seed: int = Field(0, ge=0)
    lost_bytes: Number = Field(0, ge=0, le=1)
    """The chance that a byte, in either direction, does not arrive."""
    garbled_bytes: Number = Field(0, ge=0, le=1)
    """The chance that a byte arrives with one bit flipped."""
    unplug_after: int | None = Field(None, ge=0)
    """The cable comes out, once, when the device has received this many writes and is sent another."""
    replug_after_s: Number | None = Field(None, ge=0)
    """It goes back in this much later. By default it stays out."""


class SimulatedPort:
    """A pseudo-terminal, or a loopback socket where the system has none. `name` is what to open.

    The device boots whenever the port is opened, as an Arduino does. It has its own power, so it keeps its
    state while the cable is out. `faults` may be replaced at any time.
    """

    def __init__(
        self,
        device: SerialDevice,
        *,
        faults: LineFaults | None = None,
        use_socket: bool = sys.platform == "win32",
    ) -> None:
        self.device, self.faults = device, faults or LineFaults()
        self.writes = 0
        self.outages: list[list[float]] = []
        """Start and end of each spell without the cable, in `time.monotonic` seconds."""
        self._random = random.Random(self.faults.seed)
        self._closing, self._switching = ExitStack(), threading.RLock()
        self._is_out, self._is_closed = threading.Event(), False
        self._line: int | None = None
        """The device's end, while it is booted and listening."""
        self._working = threading.Lock()
        self._connect = self._connect_socket if use_socket else self._connect_pty
        if use_socket:
            self._server = self._closing.enter_context(socket.create_server(("127.0.0.1", 0)))
            self.name = f"socket://127.0.0.1:{self._server.getsockname()[1]}"
        else:
            # A link, like those in /dev/serial/by-id, keeps the name when the cable goes back in.
            self.name = str(Path(self._closing.enter_context(tempfile.TemporaryDirectory())) / "tty")
        self._plug_in()

    def catch_up(self) -> None:
        """Wait until the device has acted on all it was sent. A real one is not slowed by a busy host."""
        while True:
            with self._working:
                if self._line is None or not select.select([self._line], [], [], 0)[0]:
                    break
            time.sleep(POLL_S / 10)
        with self._switching:
            if self._is_out.is_set():
                self._thread.join()

    def unplug(self) -> None:
        self._is_out.set()
        self._thread.join()

    def replug(self) -> None:
        with self._switching:
            if self._is_out.is_set() and not self._is_closed:
                self._thread.join()
                self._plug_in()
                self.outages[-1][1] = time.monotonic()

    def close(self) -> None:
        """To the driver, this is the cable coming out for good."""
        with self._switching:
            self._is_closed = True
            self.unplug()
            self._closing.close()

    def _plug_in(self) -> None:
        self._is_out.clear()
        cable = ExitStack()
        serve = self._connect(cable)

        def run() -> None:
            with cable:
                while not self._is_out.is_set():
                    with suppress(OSError):
                        serve()
                    self.device.idle()
                self.outages.append([time.monotonic(), float("inf")])

        self._thread = threading.Thread(target=run, name="simulated port", daemon=True)
        self._thread.start()

    def _connect_pty(self, cable: ExitStack) -> Callable[[], None]:
        import tty

        ours, theirs = os.openpty()
        cable.callback(os.close, ours)
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        Path(self.name).symlink_to(os.ttyname(theirs))
        cable.callback(Path(self.name).unlink, missing_ok=True)
        os.close(theirs)

        def write(data: bytes) -> None:
            # What nobody reads is dropped, as on a real line.
            while data and select.select([], [ours], [], 0.2)[1]:
                data = data[os.write(ours, data) :]

        def serve() -> None:
            # While nobody has the port open, our end is readable but reading fails or gives nothing.
            first = b""
            with suppress(OSError):
                if not select.select([ours], [], [], 0)[0] or (first := os.read(ours, 4096)):
                    self._relay(ours, lambda: os.read(ours, 4096), write, first)
            self._is_out.wait(POLL_S / 4)

        return serve

    def _connect_socket(self, cable: ExitStack) -> Callable[[], None]:
        def serve() -> None:
            if self._wait_for(self._server.fileno()):
                with self._server.accept()[0] as client:
                    self._relay(client.fileno(), lambda: client.recv(4096), client.sendall)

        return serve

    def _wait_for(self, descriptor: int, write: Callable[[bytes], object] = len) -> bool:
        while not self._is_out.is_set():
            if select.select([descriptor], [], [], POLL_S)[0]:
                return True
            if unasked := self.device.idle():
                write(self._spoiled(unasked))
        # What the driver wrote as it closed still arrives.
        return self._is_closed and bool(select.select([descriptor], [], [], 0)[0])

    def _relay(
        self, descriptor: int, read: Callable[[], bytes], write: Callable[[bytes], object], data: bytes = b""
    ) -> None:
        time.sleep(self.device.boot_s)
        write(self._spoiled(self.device.boot()))
        self._line = descriptor
        try:
            while data or self._wait_for(descriptor, write):
                with self._working:
                    if not (data := data or read()):
                        return
                    self.writes += 1
                    if self.writes - 1 == self.faults.unplug_after:
                        self._come_out()
                        return
                    write(self._spoiled(self.device.receive(self._spoiled(data))))
                data = b""
        finally:
            with self._working:
                self._line = None

    def _come_out(self) -> None:
        self._is_out.set()
        if self.faults.replug_after_s is not None:
            timer = threading.Timer(self.faults.replug_after_s, self.replug)
            timer.daemon = True
            timer.start()

    def _spoiled(self, data: bytes) -> bytes:
        lost, garbled, chance = self.faults.lost_bytes, self.faults.garbled_bytes, self._random
        if not (lost or garbled):
            return data
        return bytes(
            byte ^ (1 << chance.randrange(8)) if chance.random() < garbled else byte
            for byte in data
            if chance.random() >= lost
        )
