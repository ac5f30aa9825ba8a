"""`rtilab init`: write a rig profile. Nothing here opens a port or a camera."""

import re
from pathlib import Path
from typing import Any

import yaml

from rtilab.acquire.bench import Bench
from rtilab.acquire.calibration import calibration_file
from rtilab.acquire.leds import Ring
from rtilab.acquire.profiles import bundled, find_profile
from rtilab.acquire.rig import Rig
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError, unknown
from rtilab.core.files import PathLike, check_output_folder, write_durably

CAMERAS = ("gphoto2", "hot-folder", "simulated")
WITHOUT_PORT = ("follow", "simulated")
SIMULATED_RINGS = "24@45 12@20 12@65"
# A ball and a coin on a white card, under lights that are not quite as listed: something to calibrate.
SIMULATED_CAMERA = {
    "scene": "coin-and-sphere",
    "exposure_s": 0.004,
    "misplaced_deg": 3,
    "gain_spread": 0.1,
    "lamp_distance": 8,
}
_COMMENTS = {
    "lights": "Numbered from 1, in the controller's order. 'rtilab calibrate' measures where they are.",
    "max_on_s": "The longest that one LED may burn, in seconds.",
    "dome_radius_mm": "From the middle of the table to the LEDs.",
}


def domes() -> list[str]:
    return [*bundled("protocol"), *WITHOUT_PORT]


def serial_ports() -> dict[str, str]:
    """Each port's description, as the operating system gives it."""
    from serial.tools.list_ports import comports

    return {port.device: port.description for port in sorted(comports())}


def known_dome(dome: str) -> str:
    """A bundled name in lower case, or the full path of a protocol file."""
    if dome.lower() in domes():
        return dome.lower()
    if not Path(dome).suffix:
        raise RtilabError(unknown("dome", dome, domes()))
    return str(find_profile("protocol", dome).resolve())


def known_camera(camera: str) -> str:
    if camera.lower() not in CAMERAS:
        raise RtilabError(unknown("camera", camera, CAMERAS))
    return camera.lower()


def amount(text: str) -> None:
    """Refuse what is neither empty nor a number above 0."""
    if text and not (re.fullmatch(r"\d+([.,]\d+)?", text) and text.strip("0.,")):
        raise RtilabError(f"expected a number above 0, not '{text}'")


def known_trigger(trigger: str) -> None:
    if trigger.lower() not in ("dome", "hand"):
        raise RtilabError(unknown("trigger", trigger, ("dome", "hand")))


def light_layout(lights: str) -> dict[str, Any]:
    """From rings such as `24@45 12@20`, or the path of a light list."""
    if (path := Path(lights).expanduser()).suffix.lower() in (".lp", ".dome", ".relight", ".txt", ".csv"):
        if not path.is_file():
            raise RtilabError(f"the light list {path} does not exist")
        return {"file": str(path.resolve())}
    # In 24@45,12@20 the comma separates; in 24@22,5 it is decimal.
    ring = re.compile(r"(\d+)\s*(?:@|at|x)\s*(-?\d+(?:\.\d+|,\d++(?!\s*(?:@|at|x)))?)°?", re.IGNORECASE)
    if not ring.search(lights) or ring.sub("", lights).strip(" ,;+"):
        raise RtilabError(
            f"expected rings as COUNT@ELEVATION, such as 24@45 12@20, or a .lp file; not '{lights}'"
        )
    rings = [
        validated(Ring, {"count": count, "elevation": up}, "lights") for count, up in ring.findall(lights)
    ]
    return {"rings": [each.model_dump(exclude_defaults=True) for each in rings]}


def check_new(path: Path, *, force: bool) -> None:
    check_output_folder(path.parent)
    if path.is_dir() or not path.name:
        raise RtilabError(f"{path} is a folder; give a file name such as rig.yaml")
    for taken in (path, calibration_file(path)):
        if taken.exists() and not force:
            raise RtilabError(f"{taken} exists: choose another name, or replace it with `force=True`")


def init_rig(
    path: PathLike,
    *,
    dome: str,
    camera: str,
    lights: str,
    port: str | None = None,
    folder: PathLike | None = None,
    trigger: str | None = None,
    radius_mm: float | str | None = None,
    max_on_s: float | str | None = None,
    force: bool = False,
) -> Path:
    """Write a rig profile that loads, and return its path.

    Args:
        path: The YAML file to write.
        dome: A bundled protocol, a protocol file, "follow" or "simulated".
        camera: "gphoto2" or "hot-folder".
        lights: Rings as COUNT@ELEVATION in degrees, such as "24@45 12@20", or a light list's path.
        port: The dome's serial port.
        folder: Where a hot-folder camera's files arrive.
        trigger: Whether the "dome" or a "hand" fires that camera.
        radius_mm: From the table under the image centre to the LEDs, in millimetres.
        max_on_s: The longest that an LED stays lit, in seconds.
        force: Rename an earlier profile and its calibration to *.old, instead of refusing.
    """
    path, dome, camera = Path(path), known_dome(dome), known_camera(camera)
    check_new(path, force=force)
    if (dome == "simulated") != (camera == "simulated"):
        raise RtilabError("the simulated dome and the simulated camera only work together")
    if bool(port) == (dome in WITHOUT_PORT):
        raise RtilabError(f"a {dome} dome takes no `port`" if port else f"a {dome} dome needs `port`")
    if bool(folder) != (camera == "hot-folder"):
        raise RtilabError("`folder` goes with the hot-folder camera, which needs it")
    settings = {"folder": str(Path(folder).expanduser().resolve())} if folder else {}
    settings |= {"trigger": trigger} if trigger else {}
    profile = {
        "format": 1,
        "dome": {"driver": "serial", "protocol": dome, "port": port} if port else {"driver": dome},
        "camera": {"driver": camera, **(SIMULATED_CAMERA if camera == "simulated" else settings)},
        "lights": light_layout(lights),
    }
    limits = {
        key: value
        for key, value in (("max_on_s", max_on_s), ("dome_radius_mm", radius_mm))
        if value is not None
    }
    rig = validated(Rig, profile | limits | {"name": path.stem, "source": path}, path)
    Bench(rig).rig.leds  # noqa: B018
    profile |= rig.model_dump(include=set(_COMMENTS) - {"lights"}, exclude_none=True)
    text = "# An rtilab rig profile; docs/rigs.md lists every key.\n"
    for key, value in profile.items():
        text += f"# {_COMMENTS[key]}\n" if key in _COMMENTS else ""
        flow = None if key == "lights" and "rings" in value else False  # type: ignore[operator]
        text += yaml.safe_dump({key: value}, sort_keys=False, allow_unicode=True, default_flow_style=flow)
    for earlier in filter(Path.exists, (path, calibration_file(path))):
        earlier.replace(earlier.with_name(f"{earlier.name}.old"))
    write_durably(path, text.encode())
    return path
