"""What becomes of a polarimeter's frames during a capture."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

import numpy as np

from rtilab.acquire.live import LiveAnalysis
from rtilab.acquire.look import Look
from rtilab.acquire.polarimeter import CALIBRATION, Polarimetry
from rtilab.acquire.polarimeter_checks import polarimeter_faults
from rtilab.core.documents import validated
from rtilab.core.outputs import RESULTS
from rtilab.core.progress import reporting
from rtilab.polarimetry.image import PICTURE, MuellerImage
from rtilab.polarimetry.instrument import Calibration, Polarimeter
from rtilab.segment.live import MapUpdate
from rtilab.segment.worker import AnalysisEvent, AnalysisProgress
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.images import read_image
from rtilab.stack.region import Region

Measurement = MuellerImage | Calibration


class Reducer(LiveAnalysis):
    """Checks and shows a polarimeter's frames as they land, and makes the result once they are all there."""

    def __init__(
        self, folder: CaptureFolder, emit: Callable[[AnalysisEvent], Any], section: Polarimetry
    ) -> None:
        super().__init__(folder, emit)
        self._section = section
        self._instrument = validated(Polarimeter, folder.manifest.rig["polarimeter"])

    def faults(self, index: int, looks: Mapping[int, Look], dark: Look | None) -> dict[int, str]:
        shots = self._folder.manifest.shots
        return polarimeter_faults(self._instrument, shots, looks, dark, shots[index].light)

    def add(self, index: int) -> None:
        self._show(index)

    def finish(self) -> Future[Measurement]:
        result = Future[Measurement]()
        result.set_result(self._reduce())
        return result

    def _reduce(self) -> Measurement:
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
