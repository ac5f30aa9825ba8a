"""Pictures that are looked at and thrown away."""

import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import CameraFile, DeviceError
from rtilab.acquire.leds import Led
from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.stack.frame import Frame
from rtilab.stack.frame_preview import FramePreview, preview_frame
from rtilab.stack.images import inspect_image, read_image
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.pixels import as_rgb

SAMPLE_SIDE = 800
GLINTS = 0.001
"""This share of a frame may clip: a mirror shows the lamp itself, whatever the exposure."""


@dataclass(frozen=True, eq=False)
class Snapshot(Frame):
    """A frame that belongs to no stack, and so is never corrected."""

    @classmethod
    def of_file(cls, file: CameraFile) -> "Snapshot":
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, f"shot{file.suffix}")).write_bytes(file.data)
            try:
                info = inspect_image(path)
                return cls(read_image(path), info)
            except RtilabError as error:
                raise DeviceError(str(error).replace(str(path), "the camera's file")) from None

    @cached_property
    def preview(self) -> FramePreview:
        return preview_frame(0, self.values, self.info)

    @cached_property
    def levels(self) -> Array:
        """Linear light of the brightest channel, at evenly picked pixels."""
        step = factor_for_side(self.values.shape, SAMPLE_SIDE)
        channels = np.moveaxis(as_rgb(self.values[::step, ::step]), 2, 0)
        return self.info.encoding.to_linear(np.maximum(np.maximum(channels[0], channels[1]), channels[2]))

    @property
    def peak(self) -> float:
        return float(np.quantile(self.levels, 1 - GLINTS))


def snap(bench: Bench, led: Led | None) -> Snapshot:
    """A shot under one LED, or with the dome dark."""
    if bench.dome.runs_itself:
        raise RtilabError("this dome runs itself, so rtilab cannot take a test shot")
    bench.lamp.off()
    bench.check_exposure()
    bench.camera.prepare()
    if led is None:
        bench.camera.expose()
    else:
        with bench.lamp.lit(led):
            bench.camera.expose()
    if not (files := bench.camera.download()):
        raise DeviceError("the camera sent no file")
    return Snapshot.of_file(files[0])
