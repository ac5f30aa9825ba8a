"""`rtilab doctor`: find what would spoil a capture, before the object is under the dome."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import DeviceError
from rtilab.acquire.leds import Led
from rtilab.acquire.rig import Rig, load_rig
from rtilab.acquire.setup.exposure import TOO_DARK
from rtilab.acquire.setup.snapshot import Snapshot, snap
from rtilab.acquire.signals import terminating_cleanly
from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, explain, some
from rtilab.core.files import PathLike, check_output_folder
from rtilab.core.progress import track
from rtilab.stack.spheres.outline import whole_boxes

# Shares of what the LEDs at a like elevation give.
UNLIT, DIM = 0.05, 0.5
LIKE_ELEVATION = 6
NOTABLE_AMBIENT, NOTABLE_CLIPPING = 0.05, 0.01
ROOMY_CAPTURES = 5


@dataclass(frozen=True)
class Check:
    check: str
    status: Literal["ok", "warning", "failed", "skipped"]
    detail: str


def doctor(rig: PathLike | Rig, out: PathLike = "captures", *, lights: bool = True) -> list[Check]:
    """Check a rig's devices and settings. A failure is returned among the checks, not raised.

    Args:
        rig: A rig, its file, or a bundled name.
        out: The folder whose disk must have room for captures.
        lights: Whether to take a shot under each white LED. UV and IR are never lit.
    """
    loaded = load_rig(rig)
    bench = Bench(loaded)
    white = {number: led for number, led in enumerate(loaded.leds, 1) if led.band == "white"}
    checks = [
        Check("profile", "ok", f"{len(loaded.leds)} lights, {len(white)} of them white"),
        _calibration(loaded),
    ]
    checks.append(_disk(Path(out), bench.camera.typical_shot()[1] * max(len(white), 1)))
    stage = "connection"
    try:
        with terminating_cleanly(), bench:
            checks.append(
                Check("dome", "ok", f"{bench.dome.describe()}; an LED may burn {bench.lamp.limit_s:g} s")
            )
            checks += [Check(name, "ok", mount.describe()) for name, mount in bench.mounts.items()]
            stage = "camera"
            checks.append(Check("camera", "ok", bench.camera.describe()))
            checks += _settings(bench)
            stage = "lights"
            if reason := _why_no_shots(bench, lights and bool(white)):
                checks.append(Check("lights", "skipped", reason))
            else:
                checks += _lights(bench, white)
    except (RtilabError, OSError) as error:
        checks.append(Check(stage, "failed", explain(error)))
    return checks


def _calibration(rig: Rig) -> Check:
    is_measured = rig.calibration and any(led.azimuth is not None for led in rig.calibration.lights)
    scale = f"{rig.scale_mm:.4g} mm per pixel" if rig.scale_mm else "no scale"
    if is_measured:
        return Check("calibration", "ok", f"{rig.light_source}; {scale}")
    return Check(
        "calibration", "warning", f"directions are as listed, {scale}: 'rtilab calibrate' measures them"
    )


def _disk(out: Path, capture_bytes: int) -> Check:
    try:
        check_output_folder(out)
    except RtilabError as error:
        return Check("disk", "failed", str(error))
    free = shutil.disk_usage(next(path for path in (out, *out.absolute().parents) if path.exists())).free
    captures = free // max(capture_bytes, 1)
    detail = f"{free / 1e9:.1f} GB free for {out}: about {captures} captures with every white light"
    return Check("disk", "ok" if captures >= ROOMY_CAPTURES else "warning" if captures else "failed", detail)


def _settings(bench: Bench) -> list[Check]:
    if automatic := bench.camera.automatic_settings():
        return [Check("settings", "failed", sentence) for sentence in automatic]
    if bench.camera.exposure_s() is None:
        return [
            Check("settings", "warning", "the camera does not say: see that exposure and focus are manual")
        ]
    shown = ", ".join(f"{name} {value}" for name, value in bench.camera.current_settings().items())
    checks = [Check("settings", "ok", f"nothing is reported as automatic; {shown}")]
    if unknown := ", ".join(bench.camera.unknown_settings()):
        checks.append(
            Check("settings", "warning", f"see for yourself that these are not automatic: {unknown}")
        )
    return checks


def _why_no_shots(bench: Bench, wanted: bool) -> str:
    if bench.dome.runs_itself:
        return "the dome runs itself, so single LEDs cannot be lit"
    if bench.rig.polarimeter:
        return "crossed polarisers would pass for a dead LED"
    return "" if wanted else "no LED was lit"


def _thumbnail(shot: Snapshot) -> Array:
    return whole_boxes(shot.levels[None], factor := 1 + min(shot.levels.shape) // 24)[0] / factor**2  # type: ignore[no-any-return]


def _snap_twice(bench: Bench, led: Led | None) -> Snapshot:
    """One hiccup is no verdict on the rig."""
    try:
        return snap(bench, led)
    except DeviceError:
        return snap(bench, led)


def _lights(bench: Bench, leds: dict[int, Led]) -> Iterator[Check]:
    dark = _thumbnail(_snap_twice(bench, None))
    measures = []
    for led in track(leds.values(), "Trying each LED", len(leds)):
        shot = _snap_twice(bench, led)
        if (thumbnail := _thumbnail(shot)).shape != dark.shape:
            raise RtilabError("the picture size changed between shots")
        rise = thumbnail - dark
        # Room light flickers by a few per cent, and a grazing LED may reach only part of the frame.
        is_seen = np.quantile(rise - 0.05 * dark, 0.98) > 0.001
        measures.append((is_seen, rise.mean() / (led.gain or 1), shot.peak, (shot.levels > 0.99).mean()))
    seen, added, peaks, clipped = np.array(measures, float).T
    if not seen.any():
        cause = (
            "the frames are white: shorten the exposure"
            if clipped.min() > 0.5
            else "check the dome's power, the lens cap and the exposure"
        )
        yield Check("lights", "failed", f"the camera saw no LED; {cause}")
        return
    numbers, elevations = np.array(list(leds)), np.array([led.elevation for led in leds.values()])
    usual = np.array([np.median(added[abs(elevations - each) <= LIKE_ELEVATION]) for each in elevations])
    is_dead = (seen == 0) | (added < UNLIT * usual)
    if is_dead.any():
        yield Check(
            "lights", "failed", f"no light from LED {some(numbers[is_dead].tolist(), 20)}: check the wiring"
        )
    if (is_dim := ~is_dead & (added < DIM * usual)).any():
        yield Check(
            "lights",
            "warning",
            f"LED {some(numbers[is_dim].tolist(), 20)}: under half the light of others as high",
        )
    if not (is_dead | is_dim).any():
        yield Check("lights", "ok", f"the camera saw all {len(leds)} white LEDs")
    if (ambient := dark.mean() / max(np.median(added), 1e-6)) > NOTABLE_AMBIENT and dark.mean() > 0.005:
        yield Check(
            "room light",
            "warning",
            f"{ambient:.0%} of an LED's: cover the dome, or put 'ambient: true' in plans",
        )
    remedy = "in the console, s then e sets the exposure"
    if clipped.max() > NOTABLE_CLIPPING:
        yield Check(
            "exposure",
            "warning",
            f"{clipped.max():.0%} clips under LED {numbers[clipped.argmax()]}: {remedy}",
        )
    elif peaks.max() < TOO_DARK:
        yield Check(
            "exposure", "warning", f"the brightest frame reaches {peaks.max():.0%} of white: {remedy}"
        )
    else:
        yield Check("exposure", "ok", f"at most {clipped.max():.1%} of a frame clips")
