"""What can go wrong with a simulated camera, and with the disk that its files go to."""

import errno
import io
import os
import random
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import imagecodecs
import numpy as np
from PIL import Image
from pydantic import Field
from scipy import ndimage

from rtilab.acquire.devices import CameraFile, DeviceError
from rtilab.core.arrays import Array
from rtilab.core.documents import Document, Number

Chance = Annotated[Number, Field(ge=0, le=1)]
Shots = Annotated[int | None, Field(ge=0)]


class CameraFaults(Document):
    """A chance applies to each shot. `_after` counts the shots that go well first."""

    seed: int = 0
    busy: Chance = 0
    hang: Chance = 0
    """The call blocks for `hang_s` with the LED on, and then fails."""
    hang_s: Number = Field(1, ge=0, le=600)
    crash: Chance = 0
    """The camera resets between exposure and download, and loses the files that it held."""
    truncated: Chance = 0
    repeat: Chance = 0
    """The last file is sent again, and from then on every file comes one shot late."""
    surplus: Chance = 0
    """The shutter fires twice, with the same effect."""
    stale: bool = False
    """A file from before the capture is waiting, with the same effect."""
    unlit: Chance = 0
    """The LED misses the exposure."""
    moved_after: Shots = None
    move: Number = Field(0.05, ge=0, le=1)
    """How far it slides to the right, as a share of the width."""
    turn: Number = 0
    """How far it turns, in degrees."""
    resized_after: Shots = None
    exposure_after: Shots = None
    """The shutter time doubles."""
    disk_full_after: Shots = None
    """Counted in flushes to the disk, of which a frame takes about seven."""


@contextmanager
def full_disk(after: int) -> Iterator[None]:
    """Every flush in this process fails once that many have passed."""
    flush, left = os.fsync, iter(range(after))

    def failing(descriptor: int) -> None:
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        flush(descriptor)

    os.fsync = failing  # type: ignore[assignment]
    try:
        yield
    finally:
        os.fsync = flush


def _redrawn(file: CameraFile, change: Callable[[Array], Array]) -> CameraFile:
    if codec := {".png": "png", ".tif": "tiff", ".tiff": "tiff"}.get(file.suffix):
        image = np.ascontiguousarray(change(getattr(imagecodecs, f"{codec}_decode")(file.data)))
        return file._replace(data=bytes(getattr(imagecodecs, f"{codec}_encode")(image)))
    with Image.open(io.BytesIO(file.data)) as jpeg:
        # These say how the values are encoded.
        tags = {key: jpeg.info[key] for key in ("exif", "icc_profile") if key in jpeg.info}
        Image.fromarray(change(np.array(jpeg))).save(saved := io.BytesIO(), "JPEG", quality=95, **tags)
    return file._replace(data=saved.getvalue())


def _moved(image: Array, faults: CameraFaults) -> Array:
    if faults.turn:
        image = ndimage.rotate(image, faults.turn, reshape=False, order=1, mode="mirror")
    step = round(faults.move * image.shape[1])
    return image[:, np.maximum(np.arange(image.shape[1]) - step, 0)]


class Mishaps:
    """One camera's faults as they unfold."""

    def __init__(self, faults: CameraFaults) -> None:
        self.faults, self.shots = faults, 0
        self._random = random.Random(faults.seed)
        self._held: deque[list[CameraFile]] = deque()
        self._last_sent: list[CameraFile] = []

    def strikes(self, chance: float) -> bool:
        return self._random.random() < chance

    def is_past(self, after: int | None) -> bool:
        return after is not None and self.shots > after

    def trigger(self) -> None:
        if self.strikes(self.faults.busy):
            raise DeviceError("the camera is busy")
        if self.strikes(self.faults.hang):
            time.sleep(self.faults.hang_s)
            raise DeviceError("the camera did not answer")
        self.shots += 1

    def deliver(self, develop: Callable[[], list[CameraFile]]) -> list[CameraFile]:
        """What a download gives, where `develop` makes the files of the latest exposure."""
        faults, held = self.faults, self._held
        if self.strikes(faults.crash):
            held.clear()
            raise DeviceError("the camera stopped answering, and was reset")
        files, is_in_step = develop(), not held
        if self.is_past(faults.moved_after):
            files = [_redrawn(files[0], lambda image: _moved(image, faults)), *files[1:]]
        if self.is_past(faults.resized_after):
            files = [_redrawn(files[0], lambda image: image[::2, ::2]), *files[1:]]
        if faults.stale and self.shots == 1:
            held.append([_redrawn(files[0], lambda image: image[::-1, ::-1]), *files[1:]])
        elif is_in_step and self._last_sent and self.strikes(faults.repeat):
            held.append(self._last_sent)
        held.append(files)
        if len(held) == 1 and self.strikes(faults.surplus):
            held.append(develop())
        self._last_sent = first, *twins = held.popleft()
        if self.strikes(faults.truncated):
            first = first._replace(data=first.data[: self._random.randrange(len(first.data))])
        return [first, *twins]
