"""What becomes of a polarimeter's frames during a capture."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from rtilab.acquire.polarimeter import CALIBRATION, Polarimetry
from rtilab.core.progress import reporting
from rtilab.polarimetry.image import PICTURE, MuellerImage
from rtilab.polarimetry.instrument import Calibration
from rtilab.segment.live import MapUpdate
from rtilab.segment.options import RESULTS
from rtilab.segment.worker import AnalysisEvent, AnalysisProgress
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.frame_preview import preview_frame
from rtilab.stack.images import read_image
from rtilab.stack.region import Region

Measurement = MuellerImage | Calibration


class Reducer:
    """Shows a polarimeter's frames as they land, and makes the result once they are all there."""

    def __init__(
        self, section: Polarimetry, folder: CaptureFolder, emit: Callable[[AnalysisEvent], Any]
    ) -> None:
        self._section, self._folder, self._emit = section, folder, emit
        self._previews = ThreadPoolExecutor(1, thread_name_prefix="previews")
        self._newest = -1

    def add(self, index: int) -> None:
        self._newest = index
        self._previews.submit(self._preview, index)

    def _preview(self, index: int) -> None:
        if index == self._newest:
            stack = self._folder.stack(only=index)
            self._emit(preview_frame(index, stack.read(0), stack.info))

    def finish(self) -> Measurement:
        from rtilab.polarimetry.captures import calibrate_mueller, reduce_mueller

        path = self._folder.path
        with reporting(lambda *step: self._emit(AnalysisProgress(*step))):
            if self._section.air:
                return calibrate_mueller(path, path / RESULTS / CALIBRATION)
            image = reduce_mueller(path)
        # The sixteen elements stand where a dome's capture shows its map.
        picture = read_image(path / RESULTS / PICTURE)
        whole, labels = Region(0, 0, *image.matrices.shape[1::-1]), np.zeros(picture.shape[:2], np.uint8)
        self._emit(
            MapUpdate(whole, labels, picture, [], self._folder.manifest.lights, None, False, image.notes)
        )
        return image

    def close(self) -> None:
        self._previews.shutdown(cancel_futures=True)
