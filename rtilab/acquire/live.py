"""What becomes of the frames while a capture runs. The runner does not know which of these listens."""

import sys
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from rtilab.acquire.look import Look
from rtilab.core.outputs import RESULTS
from rtilab.segment.options import Options
from rtilab.segment.worker import AnalysisEvent, LiveSegmenter
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.frame_preview import FramePreview, preview_frame


class LiveAnalysis:
    """As it stands, the analysis of a plan that only shoots."""

    def __init__(self, folder: CaptureFolder, emit: Callable[[AnalysisEvent], Any]) -> None:
        self._folder, self._emit = folder, emit
        self._previews = ThreadPoolExecutor(1, thread_name_prefix="previews")
        self._newest = -1

    def faults(self, index: int, looks: Mapping[int, Look], dark: Look | None) -> dict[int, str]:
        """What only this analysis can see to be wrong with which frames, now that `index` is among them."""
        return {}

    def add(self, index: int) -> None:
        """A frame is on disk. Returns at once."""

    def finish(self) -> Future[Any] | None:
        """Make the result, from every frame."""

    def choose(self, options: Options) -> None:
        pass

    def probe(self, x: int, y: int) -> None:
        pass

    def close(self) -> None:
        self._previews.shutdown(cancel_futures=True)

    def _show(self, index: int) -> None:
        def preview() -> None:
            if index == self._newest:
                stack = self._folder.stack(only=index)
                self._emit(preview_frame(index, stack.read(0), stack.info))

        self._newest = index
        self._previews.submit(preview)


class Segmenting(LiveAnalysis):
    """The map is made of the main band's frames. The others reach it as the stack's `bands`."""

    def __init__(self, folder: CaptureFolder, emit: Callable[[AnalysisEvent], Any], options: Options) -> None:
        super().__init__(folder, emit)
        manifest, self._is_finishing = folder.manifest, False
        self._indices = [i for i, shot in enumerate(manifest.shots) if shot.band == manifest.main_band]
        self.segmenter = LiveSegmenter(
            manifest.lights.pick(self._indices),
            lambda place: folder.stack(only=self._indices[place]),
            options,
            self._relay,
        )

    def _relay(self, event: AnalysisEvent) -> None:
        if isinstance(event, FramePreview):
            event = replace(event, index=self._indices[event.index])
        self._emit(event)

    def add(self, index: int) -> None:
        if index in self._indices:
            self.segmenter.add(self._indices.index(index))
        else:
            self._show(index)

    def finish(self) -> Future[Any]:
        self._is_finishing = True
        return self.segmenter.finish(self._folder.stack(), self._folder.path / RESULTS)

    def choose(self, options: Options) -> None:
        self.segmenter.choose(options)

    def probe(self, x: int, y: int) -> None:
        self.segmenter.probe(x, y)

    def close(self) -> None:
        super().close()
        self.segmenter.close(wait=self._is_finishing and sys.exception() is None)
