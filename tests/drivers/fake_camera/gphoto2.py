"""Stands in for python-gphoto2 in the camera's process, as the bodies that FAKE_CAMERAS' JSON file lists.

That file is all that the cameras remember, so a test can read and change it, and it outlives a crash.
"""

import json
import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from filelock import FileLock

GP_CAPTURE_IMAGE, GP_FILE_TYPE_NORMAL = 0, 1
GP_EVENT_TIMEOUT, GP_EVENT_FILE_ADDED = 1, 2
GP_WIDGET_TEXT, GP_WIDGET_RANGE, GP_WIDGET_TOGGLE, GP_WIDGET_RADIO, GP_WIDGET_MENU, GP_WIDGET_DATE = (
    2,
    3,
    4,
    5,
    6,
    8,
)
GP_WIDGET_WINDOW, GP_WIDGET_SECTION = 0, 1
GP_ERROR_BAD_PARAMETERS, GP_ERROR_NOT_SUPPORTED = -2, -6


class GPhoto2Error(Exception):
    def __init__(self, code):
        super().__init__(f"[{code}]")
        self.code = code


@contextmanager
def bodies():
    path = Path(os.environ["FAKE_CAMERAS"])
    with FileLock(f"{path}.lock"):
        state = json.loads(path.read_text())
        try:
            yield state
        finally:
            path.write_text(json.dumps(state))


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


def shoot(body):
    """Queue a shot's files, the second a little after the first."""
    body["shots"] += 1
    for place, suffix in enumerate(body["suffixes"]):
        if body["folder"].endswith("CANON"):
            name = f"IMG_{body['shots']:04d}{suffix.upper()}"
        elif body["folder"] == "/store_10000001":
            name = f"DSCF{body['shots']:04d}{suffix}"
        else:
            name = f"capt{2 * body['shots'] + place:04d}{suffix}"
        body["files"][name] = body["shots"]
        body["events"].append([time.time() + 0.15 * place, name])


def content(shot):
    return b"\xff\xd8\xff\xda shot %d \xff\xd9" % shot


class PortInfoList:
    def load(self):
        pass

    def __getitem__(self, key):
        return key

    lookup_path = lookup_model = __getitem__


CameraAbilitiesList = PortInfoList


class Widget:
    def __init__(self, value, *choices):
        self.value, self.choices = value, choices

    def get_type(self):
        return GP_WIDGET_RADIO if self.choices else GP_WIDGET_TEXT

    def get_value(self):
        if self.value in ("", "(null)"):
            crash()
        return self.value

    def set_value(self, value):
        self.value = value

    def get_choices(self):
        return iter(self.choices)

    def get_readonly(self):
        return len(self.choices) == 1


class Camera:
    @staticmethod
    def autodetect():
        with bodies() as state:
            return [(body["model"], port) for port, body in state.items()]

    def set_port_info(self, port):
        self.port = port

    def set_abilities(self, _):
        pass

    @contextmanager
    def _body(self, call):
        """Acts out the next fault that the test has queued for this call."""
        with bodies() as state:
            if self.port not in state:
                raise GPhoto2Error(-52)
            faults = state[self.port]["faults"].get(call, [])
            self.fault = faults.pop(0) if faults else None
        time.sleep({"hang": 600, "slow": 1, "download": 3}.get(self.fault, 0))
        if self.fault == "crash":
            crash()
        if isinstance(self.fault, int):
            raise GPhoto2Error(self.fault)
        with bodies() as state:
            yield state[self.port]

    def init(self):
        with self._body("init") as body:
            body["language"] = os.environ.get("LC_ALL")

    def exit(self):
        pass

    def get_config(self):
        def node(name, kind, children=()):
            return SimpleNamespace(
                get_name=lambda: name, get_type=lambda: kind, get_children=lambda: children
            )

        with self._body("get") as body:
            return node("main", GP_WIDGET_WINDOW, [node(name, GP_WIDGET_TEXT) for name in body["config"]])

    def get_single_config(self, name):
        with self._body("get") as body:
            if name not in body["config"]:
                raise GPhoto2Error(-2)
            return Widget(*body["config"][name])

    def set_single_config(self, name, widget):
        with self._body("set") as body:
            body["config"][name][0] = widget.choices[0] if self.fault == "miss" else widget.value

    def capture(self, _):
        with self._body("capture") as body:
            # A Sony that saves to its card alone never announces a file, and a Fuji's RAM fills up.
            if body["config"].get("capturetarget", [""])[0] == "card":
                raise GPhoto2Error(-1)
            if body["folder"] == "/store_10000001" and len(body["files"]) >= 13:
                raise GPhoto2Error(-110)
            shoot(body)
            if self.fault == "busy but fired":
                raise GPhoto2Error(-110)
            name = body["events"].pop(-len(body["suffixes"]))[1]
            if self.fault == "burst":
                shoot(body)
            return SimpleNamespace(folder=body["folder"], name=name)

    def wait_for_event(self, _):
        with self._body("event") as body:
            if body["events"] and body["events"][0][0] < time.time():
                return GP_EVENT_FILE_ADDED, SimpleNamespace(
                    folder=body["folder"], name=body["events"].pop(0)[1]
                )
        return GP_EVENT_TIMEOUT, None

    def file_get_info(self, _, name):
        with self._body("info") as body:
            return SimpleNamespace(file=SimpleNamespace(size=len(content(body["files"][name]))))

    def file_get(self, _, name, kind):
        with self._body("file") as body:
            data = content(body["files"][name])[: -1 if self.fault == "cut" else None]
        return SimpleNamespace(get_data_and_size=lambda: data)

    def file_delete(self, _, name):
        with self._body("delete") as body:
            del body["files"][name]

    def capture_preview(self):
        return SimpleNamespace(get_data_and_size=lambda: b"preview")
