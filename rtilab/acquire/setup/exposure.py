"""One shutter speed for a whole set of lights: the longest under which none clips."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rtilab.acquire.bench import Bench
from rtilab.acquire.leds import Led
from rtilab.acquire.setup.snapshot import Snapshot, snap
from rtilab.acquire.shutter import shutter_speeds
from rtilab.core.errors import RtilabError

BRIGHTEST = 0.9
TOO_DARK = 0.25
# How much of an LED's on-time the exposure may take; the camera needs the rest to react.
SHARE_OF_ON_TIME = 0.7


@dataclass(frozen=True)
class Exposure:
    shutter: str
    peak: float
    """Of the brightest frame, in linear light with white at 1."""
    advice: str = ""


def _speeds(bench: Bench) -> list[tuple[float, str]]:
    """The shutter speeds that the lights can last for, shortest first."""
    speeds = shutter_speeds(bench.camera).items()
    usable = sorted(each for each in speeds if each[0] <= SHARE_OF_ON_TIME * bench.lamp.usable_s)
    if not usable:
        raise RtilabError("every shutter speed would outlast the light: see the rig's max_on_s")
    return usable


def auto_expose(
    bench: Bench, leds: Sequence[Led], on_shot: Callable[[int, Snapshot], None] = lambda *_: None
) -> Exposure:
    """Find the longest shutter speed at which only glints clip, and leave the camera at it.

    Args:
        bench: Open, with a camera whose shutter rtilab can set.
        leds: Those to shoot, from `bench.rig.leds`.
        on_shot: Gets the count of LEDs done, and each shot.

    If anything raises, `on_shot` included, the speed goes back to what it was.
    """
    seconds, labels = zip(*_speeds(bench), strict=True)
    camera, before = bench.camera, bench.camera.current_settings().get("shutter")
    chosen, too_long, current = (
        max(bisect_right(seconds, camera.exposure_s() or 0.02) - 1, 0),
        len(seconds),
        -1,
    )
    brightest = 0.0
    try:
        # High lights are the brightest as a rule, so most of the others need one shot each.
        for done, led in enumerate(sorted(leds, key=lambda led: -led.elevation)):
            fitting, fitting_peak = -1, 0.0
            while True:
                if chosen != current:
                    camera.change_setting("shutter", labels[current := chosen])
                on_shot(done, shot := snap(bench, led))
                if (peak := shot.peak) <= BRIGHTEST or chosen == 0:
                    fitting, fitting_peak = chosen, peak
                if peak > BRIGHTEST:
                    too_long = max(chosen, 1)
                # A clipped frame does not say by how much, and a black one is mostly noise.
                change = 0.25 if peak > 0.99 else min(BRIGHTEST / max(peak, 1e-6), 30)
                wanted = min(max(bisect_right(seconds, seconds[chosen] * change) - 1, 0), too_long - 1)
                if peak > BRIGHTEST:
                    wanted = max(wanted, min(fitting + 1, too_long - 1))
                if wanted <= fitting:
                    break
                chosen = wanted
            chosen, too_long = fitting, fitting + 1
            brightest = max(brightest, fitting_peak / seconds[chosen])
        if chosen != current:
            camera.change_setting("shutter", labels[chosen])
    except BaseException:
        if before:
            with suppress(RtilabError):
                camera.change_setting("shutter", before)
        raise
    peak, advice = min(brightest * seconds[chosen], 1.0), ""
    if chosen == 0 and peak > BRIGHTEST:
        advice = "frames clip even so: close the aperture or lower the ISO"
    elif peak < TOO_DARK:
        advice = "frames are dark even so: open the aperture or raise the ISO"
    return Exposure(labels[chosen], peak, advice)
