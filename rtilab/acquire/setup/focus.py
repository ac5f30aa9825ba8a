"""What the operator focuses by."""

import numpy as np

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import CameraFile
from rtilab.acquire.setup.snapshot import Snapshot
from rtilab.core.arrays import Array
from rtilab.stack.pixels import as_rgb
from rtilab.stack.region import Region

TOO_DARK = 0.003


def live_view(bench: Bench) -> Snapshot | None:
    """None if the camera has no live view."""
    data = bench.camera.live_view()
    return None if data is None else Snapshot.of_file(CameraFile(".jpg", data))


def close_up(shot: Snapshot, across: float, down: float, side: int) -> tuple[Region, Array]:
    """A square of linear RGB about a point, which is given in shares of the frame's width and height."""
    width, height = shot.info.width, shot.info.height
    side = min(side, width, height)
    left, top = (
        min(max(round(share * size - side / 2), 0), size - side)
        for share, size in ((across, width), (down, height))
    )
    region = Region(left, top, side, side)
    return region, as_rgb(shot.info.encoding.to_linear(shot.values[region.slices]))


def sharpness(linear: Array) -> float | None:
    """The RMS slope in per cent of the mean per pixel, so that exposure does not change it. None if dark."""
    from scipy import ndimage

    grey = linear.mean(axis=2)
    if min(grey.shape) < 5 or (level := float(grey.mean())) < TOO_DARK:
        return None
    # Sobel's smoothing keeps most of the noise out.
    energy = (ndimage.sobel(grey, 0) ** 2 + ndimage.sobel(grey, 1) ** 2)[1:-1, 1:-1].mean()
    return float(100 * np.sqrt(energy) / (8 * level))
