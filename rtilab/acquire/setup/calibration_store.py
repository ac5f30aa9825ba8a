"""Keep what `calibrate` measured, with a rig or with a plain folder. What was not measured again stays."""

from pathlib import Path
from typing import Any

import numpy as np

from rtilab.acquire.calibration import Calibration, MeasuredLed, calibration_file
from rtilab.acquire.rig import Rig
from rtilab.acquire.setup.measure import Measurement
from rtilab.core.arrays import Array
from rtilab.core.documents import read_document, write_document
from rtilab.core.version import VERSION
from rtilab.stack.folder_calibration import FolderCalibration, MeasuredLight
from rtilab.stack.journal import now
from rtilab.stack.lights import angles
from rtilab.stack.spheres.highlights import TRUSTED
from rtilab.stack.stack import Stack


def folder_calibration(stack: Stack, measured: Measurement, earlier: Path) -> FolderCalibration:
    size = {"width": stack.info.width, "height": stack.info.height}
    old = read_document(FolderCalibration, earlier).model_dump() if earlier.is_file() else {}
    old = old if size.items() <= old.items() and len(old["lights"]) == len(stack) else {}
    lights, rows = measured.lights, old.get("lights") or [MeasuredLight().model_dump() for _ in stack.frames]
    for index, row in enumerate(rows):
        if stack.lights.are_known:
            row["listed"] = stack.lights.directions[index].round(6).tolist()
            row["direction"] = row["direction"] or row["listed"]
        if measured.views and measured.is_trusted[index]:
            row["direction"] = lights.directions[index].round(6).tolist()
        if lights.gains is not None and lights.falloff is not None:
            row |= {"gain": round(lights.gains[index], 4), "falloff": lights.falloff[index].round(4).tolist()}
    colour = old.get("colour") if measured.colour is None else measured.colour.round(5).tolist()
    scale_mm = measured.scale_mm or old.get("scale_mm")
    return FolderCalibration(rtilab=VERSION, **size, scale_mm=scale_mm, colour=colour, lights=rows)


def measured_leds(rig: Rig, measured: Measurement, labels: list[int]) -> list[dict[str, Any]]:
    lights, leds, level = measured.lights, [], 1.0
    earlier = [rig.leds[number - 1].gain for number in labels]
    if lights.gains is not None and all(earlier):
        # Gains are relative, so those of a few lights must stay level with the others'.
        level = float(np.median(np.array(earlier)))
    for index, (azimuth, elevation) in enumerate(zip(*angles(lights.directions), strict=True)):
        led: dict[str, Any] = {"address": rig.leds[labels[index] - 1].address}
        if measured.confidence is not None and (confidence := measured.confidence[index]) >= TRUSTED:
            led |= {
                "azimuth": round(azimuth, 2),
                "elevation": round(elevation, 2),
                "confidence": round(confidence, 2),
            }
        if lights.gains is not None and lights.falloff is not None:
            led |= {
                "gain": round(level * lights.gains[index], 4),
                "falloff": lights.falloff[index].round(4).tolist(),
            }
        leds.append(led)
    return leds


def store_with_rig(
    rig: Rig, leds: list[dict[str, Any]], scale_mm: float | None, colour: Array | None
) -> Path:
    assert rig.source
    old = rig.calibration or Calibration(rtilab=VERSION, created="")
    by_address = {light.address: light.model_dump() for light in old.lights}
    for led in leds:
        by_address[led["address"]] = by_address.get(led["address"], {}) | led
    lights = tuple(MeasuredLed(**by_address[address]) for address in sorted(by_address))
    calibration = Calibration(
        rtilab=VERSION,
        created=now(),
        scale_mm=scale_mm or old.scale_mm,
        lights=lights,
        colour=old.colour if colour is None else colour.round(5).tolist(),
    )
    write_document(path := calibration_file(rig.source), calibration)
    return path
