"""The stand-in camera as a real body, from the output of `gphoto2 --list-all-config`.

`python -m tests.drivers.trees FOLDER` prints the manual's table of bodies.
"""

import re
import sys
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest

from rtilab.acquire.bench import Bench
from rtilab.acquire.rig import DeviceEntry
from rtilab_drivers import gphoto2_body, gphoto2_camera, gphoto2_link, gphoto2_process, gphoto2_shots
from rtilab_simulators.camera import SimulatedCamera
from tests.builders import small_rig
from tests.drivers.fake_camera import gphoto2

# The driver runs the library in English, but some trees were listed in German or Spanish.
ENGLISH = {
    "Manuell": "Manual", "An": "On", "Aus": "Off", "Einzelbild": "Single Shot", "Tageslicht": "Daylight",
    "Automatisch": "Automatic", "Automático": "Automatic", "Einzel AF": "One Shot", "Mehrbild": "Burst",
    "Kontinuierlich": "Continuous", "Speicherkarte": "Memory card", "interner Speicher": "Internal RAM",
}  # fmt: skip
# Some trees list names only; they borrow the values of a relative.
RELATIVES = {"canon": "canon-eos550d", "nikon": "nikon-d7000"}
MODES, DRIVES = (
    ("P", "AV", "A", "Bulb"),
    ("Burst", "Continuous", "Continuous low speed", "Continuous Low Speed"),
)
AUTOFOCUS = "One Shot", "AF-S", "Automatic", "Single-Servo AF", "Unknown value 8001"
# By the makers' manuals: the labels of a rightly set camera, those of a wrongly set one, and the remedy.
DIALS = {
    "autoexposuremode": (("Manual",), MODES, "mode dial to M"),
    "expprogram": (("M",), MODES, "mode dial to M"),
    "focusmode": (("Manual",), AUTOFOCUS, "manual focus"),
    "continuousaf": (("Off",), ("On",), "continuous autofocus off"),
    "iso": (("200", "400"), ("Auto", "Auto ISO", "-1"), "fixed ISO"),
    "autoiso": (("Off",), ("On",), "automatic ISO off"),
    "whitebalance": (("Daylight",), ("Auto", "Automatic", "AWB White"), "fixed white balance"),
    "drivemode": (("Single", "Single Shot"), DRIVES, "single-shot"),
    "capturemode": (("Single Shot", "Self-timer"), DRIVES, "single-shot"),
    "aeb": (("off",), ("+/- 1",), "bracketing off"),
    "bracketing": (("Off",), ("On",), "bracketing off"),
    "shutterspeed2": (("1/60",), ("65535/65535", "Bulb"), "timed shutter"),
    "shutterspeed": (("1/60", "0.0166s"), ("bulb", "Bulb"), "timed shutter"),
}  # fmt: skip


def read_tree(path):
    """For each setting: its value, then its choices."""
    tree = {}
    for block in re.split(r"(?m)^(?=/main/)", path.read_text(errors="replace"))[1:]:
        name, labels = (
            block.split()[0].rpartition("/")[2],
            re.findall(r"(?m)^(?:Current:|Choice: \d+) ?(.*)$", block),
        )
        if labels and not tree.get(name):
            tree[name] = [ENGLISH.get(label, label) for label in labels]
        tree.setdefault(name, [])
    return tree


def body_of(path):
    """Set as the manual says, with JPEG files. Choices that the dial or the lens switch hid are added."""
    maker, _, model = path.stem.partition("-")
    tree = read_tree(path)
    if not any(tree.values()):
        relative = read_tree(path.with_stem(RELATIVES[maker]))
        tree = {name: relative.get(name, []) for name in tree}
    config = {name: labels for name, labels in tree.items() if labels}
    for name, (right, _, _) in (DIALS | {"isoauto": DIALS["autoiso"]}).items():
        if labels := config.get(name):
            labels[0] = next((label for label in right if label in labels[1:]), right[0])
            labels += [labels[0]] * (len(labels) > 1 and labels[0] not in labels[1:])
    for name in ("imageformat", "imagequality"):
        if name in config:
            # The newest Nikons give single files under this name.
            config[name][0] = "NEF+Fine" if "Unknown value 0003" in config[name] else "JPEG Fine"
    if "dlighting" in config:
        config["dlighting"][0] = "High"
    folder = {"canon": "/store_00020001/DCIM/100CANON", "fuji": "/store_10000001"}.get(maker, "/")
    state = {"shots": 0, "files": {}, "events": [], "faults": {}, "suffixes": [".jpg"]}
    return {"model": f"{maker.title()} {model.upper()}", "folder": folder, "config": config, **state}


class InProcessLink(gphoto2_link.CameraLink):
    """Spares starting a process for each of so many bodies."""

    is_alive = True

    def __init__(self, _):
        self._timeout_s, self._library = 0, gphoto2_process.Library()

    def _exchange(self, request, _):
        try:
            return getattr(self._library, request[0])(*request[1:])
        except gphoto2.GPhoto2Error as error:
            raise gphoto2_link.CameraFault(error.code) from None
        except SystemError:
            self.is_alive = False
            raise gphoto2_link.CameraCrashed("crashed") from None

    def close(self):
        pass


@contextmanager
def plugged_in(body, **settings):
    """A rig with this body, whose pictures show what the simulated dome lit."""
    simulated = small_rig({"width": 32, "height": 32}, lights={"rings": [{"count": 3, "elevation": 45}]})
    pictures, expose = {}, gphoto2_camera.Gphoto2Camera.expose

    def watched(camera):
        if not hasattr(camera, "eye"):
            camera.eye = SimulatedCamera(SimulatedCamera.Settings(**simulated.camera.settings), camera.bench)
            camera.eye.open()
        camera.eye.expose()
        pictures[body["shots"] + 1] = camera.eye.download()[0].data
        expose(camera)

    def crash():
        raise SystemError

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "gphoto2", gphoto2)
        patch.setattr(gphoto2, "bodies", lambda: nullcontext({"usb:0": body}))
        patch.setattr(gphoto2, "content", pictures.get)
        patch.setattr(gphoto2, "crash", crash)
        patch.setattr(gphoto2_body, "CameraLink", InProcessLink)
        patch.setattr(gphoto2_camera.Gphoto2Camera, "expose", watched)
        patch.setattr(gphoto2_camera, "SONY_START_S", 0)
        patch.setattr(gphoto2_shots, "TWIN_WAIT_S", 0)
        patch.setattr(gphoto2_shots, "LIKELY_TWIN_WAIT_S", 0)
        yield simulated.model_copy(update={"camera": DeviceEntry(driver="gphoto2", **settings)})


def table(folder):
    rows = defaultdict(list)
    for path in sorted(folder.glob("*.txt")):
        with plugged_in(body_of(path)) as rig, Bench(rig) as bench:
            maker, _, model = path.stem.partition("-")
            name = model.removeprefix("eos").strip("-").upper() + "†" * (not any(read_tree(path).values()))
            rows[maker.title(), ", ".join(bench.camera.unknown_settings())].append(name)
    lines = (f"| {maker} | {', '.join(names)} | {unknown} |" for (maker, unknown), names in rows.items())
    return "\n".join(["| Maker | Bodies | Check these yourself |", "|---|---|---|", *lines])


if __name__ == "__main__":
    print(table(Path(sys.argv[1])))
