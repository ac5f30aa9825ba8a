"""What becomes of a polarimeter's frames during a capture."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rtilab.acquire.polarimeter import CALIBRATION, Polarimetry
from rtilab.core.progress import reporting
from rtilab.polarimetry.image import MuellerImage
from rtilab.polarimetry.instrument import Calibration
from rtilab.segment.options import RESULTS
from rtilab.segment.worker import AnalysisEvent, AnalysisProgress
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.frame_preview import preview_frame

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
            return (
                calibrate_mueller(path, path / RESULTS / CALIBRATION)
                if self._section.air
                else reduce_mueller(path)
            )

    def close(self) -> None:
        self._previews.shutdown(cancel_futures=True)
