"""`rtilab camera-report`: what a bug report needs to know of a camera."""

import logging
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import TRACE
from rtilab.acquire.rig import Rig, load_rig
from rtilab.acquire.setup.snapshot import snap
from rtilab.acquire.signals import terminating_cleanly
from rtilab.core.errors import RtilabError, explain
from rtilab.core.files import PathLike
from rtilab.core.outputs import check_folder, filling
from rtilab.core.version import VERSION

KIND, SETTINGS, EXCHANGE = "camera report", "settings.txt", "trace.txt"


@contextmanager
def _tracing(path: Path) -> Iterator[None]:
    handler, level = logging.FileHandler(path, encoding="utf-8"), TRACE.level
    handler.setFormatter(logging.Formatter("%(relativeCreated)8d ms  %(message)s"))
    TRACE.addHandler(handler)
    TRACE.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        TRACE.setLevel(level)
        TRACE.removeHandler(handler)
        handler.close()


def camera_report(rig: PathLike | Rig, out: PathLike = "camera-report") -> str:
    """Save the camera's settings, and every exchange of one shot under a white LED. No picture is kept.

    Returns why the shot failed; empty if it did not.
    """
    bench, problem = Bench(load_rig(rig)), ""
    check_folder(out, KIND, [SETTINGS, EXCHANGE])
    with filling(out, KIND) as scratch, _tracing(scratch / EXCHANGE):
        TRACE.debug("rtilab %s on %s", VERSION, platform.platform())
        try:
            with terminating_cleanly(), bench:
                (scratch / SETTINGS).write_text(bench.camera.settings_tree(), "utf-8")
                TRACE.debug("%s; refused: %s", bench.camera.describe(), bench.camera.automatic_settings())
                if not bench.dome.runs_itself:
                    led = next((led for led in bench.rig.leds if led.band == "white"), None)
                    TRACE.debug("the shot is %s", snap(bench, led).info.layout)
        except (RtilabError, OSError) as error:
            problem = explain(error)
            TRACE.debug("failed: %s", problem)
    return problem
