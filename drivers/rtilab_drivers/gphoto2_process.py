"""libgphoto2 in a process of its own, because its calls can hang for minutes or crash.

Requests and answers are lines of JSON on a socket; an answer may be followed by a file's bytes.
"""

import json
import os
import select
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Any

# Asking for events this often keeps a camera awake.
IDLE_S = 2


class Library:
    """Every public method is a request."""

    def __init__(self) -> None:
        import gphoto2

        self.gp = gphoto2
        self.camera: Any = None
        self.announced: list[tuple[str, str]] = []

    def cameras(self) -> list[list[str]]:
        return [[model, port] for model, port in self.gp.Camera.autodetect()]

    def connect(self, port: str) -> None:
        ports, camera = self.gp.PortInfoList(), self.gp.Camera()
        ports.load()
        camera.set_port_info(ports[ports.lookup_path(port)])
        abilities = self.gp.CameraAbilitiesList()
        abilities.load()
        model = next(model for model, found in self.cameras() if found == port)
        camera.set_abilities(abilities[abilities.lookup_model(model)])
        camera.init()
        self.camera = camera

    def disconnect(self) -> None:
        camera, self.camera = self.camera, None
        if camera is not None:
            camera.exit()

    def get(self, names: list[str]) -> dict[str, Any] | None:
        """The first of these settings that the camera has."""
        for name in names:
            try:
                widget = self.camera.get_single_config(name)
            except self.gp.GPhoto2Error as error:
                if error.code in (self.gp.GP_ERROR_BAD_PARAMETERS, self.gp.GP_ERROR_NOT_SUPPORTED):
                    continue
                raise
            has_choices = widget.get_type() in (self.gp.GP_WIDGET_RADIO, self.gp.GP_WIDGET_MENU)
            return {
                "name": name,
                "value": str(widget.get_value()),
                "choices": list(widget.get_choices()) if has_choices else [],
                "is_locked": bool(widget.get_readonly()),
            }
        return None

    def paths(self) -> list[str]:
        """Of every setting. No value is read, as that can crash."""

        def under(widget: Any, path: str) -> list[str]:
            path, children = f"{path}/{widget.get_name()}", list(widget.get_children())
            is_section = widget.get_type() in (self.gp.GP_WIDGET_WINDOW, self.gp.GP_WIDGET_SECTION)
            return [found for child in children for found in under(child, path)] if is_section else [path]

        return under(self.camera.get_config(), "")

    def put(self, name: str, value: str) -> None:
        widget = self.camera.get_single_config(name)
        kinds = {self.gp.GP_WIDGET_RANGE: float, self.gp.GP_WIDGET_TOGGLE: int, self.gp.GP_WIDGET_DATE: int}
        widget.set_value(kinds.get(widget.get_type(), str)(value))
        self.camera.set_single_config(name, widget)

    def poll(self) -> None:
        deadline = time.monotonic() + 2
        while time.monotonic() < deadline:
            kind, detail = self.camera.wait_for_event(1)
            if kind == self.gp.GP_EVENT_TIMEOUT:
                break
            if kind == self.gp.GP_EVENT_FILE_ADDED:
                self.announced.append((detail.folder, detail.name))

    def new_files(self) -> list[tuple[str, str]]:
        self.poll()
        files, self.announced = self.announced, []
        return files

    def capture(self) -> tuple[str, str]:
        path = self.camera.capture(self.gp.GP_CAPTURE_IMAGE)
        return path.folder, path.name

    def size(self, folder: str, name: str) -> int:
        with suppress(self.gp.GPhoto2Error):
            return int(self.camera.file_get_info(folder, name).file.size)
        return 0

    def fetch(self, folder: str, name: str) -> bytes:
        file = self.camera.file_get(folder, name, self.gp.GP_FILE_TYPE_NORMAL)
        return bytes(file.get_data_and_size())

    def delete(self, folder: str, name: str) -> None:
        with suppress(self.gp.GPhoto2Error):
            self.camera.file_delete(folder, name)

    def preview(self) -> bytes:
        file = self.camera.capture_preview()
        return bytes(file.get_data_and_size())


def _end_with(parent: int) -> None:
    """A call that hangs would otherwise hold the camera against the next program."""
    while os.getppid() == parent:
        time.sleep(0.2)
    time.sleep(0.5)
    os._exit(1)


def serve(line: socket.socket) -> None:
    library, requests = Library(), line.makefile("rb")
    while True:
        if not select.select([line], [], [], IDLE_S)[0]:
            if library.camera is not None:
                with suppress(library.gp.GPhoto2Error):
                    library.poll()
            continue
        if not (request := requests.readline()):
            library.disconnect()
            return
        name, *arguments = json.loads(request)
        answer: dict[str, Any]
        data = b""
        try:
            result = getattr(library, name)(*arguments)
            answer, data = (
                ({"size": len(result)}, result) if isinstance(result, bytes) else ({"result": result}, b"")
            )
        except Exception as error:
            answer = {"error": str(error), "code": getattr(error, "code", 0)}
        line.sendall(json.dumps(answer).encode() + b"\n")
        if data:
            line.sendall(data)


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=[int(sys.argv[2])], daemon=True).start()
    serve(socket.socket(fileno=int(sys.argv[1])))
