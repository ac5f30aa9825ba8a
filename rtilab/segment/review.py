"""Stored frames, passed through the live segmenter."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from rtilab.segment.options import Options
from rtilab.segment.result import Segmentation
from rtilab.segment.worker import AnalysisEvent, LiveSegmenter
from rtilab.stack.lights import spread_order
from rtilab.stack.stack import Stack


class Review:
    """Writes nothing by itself."""

    def __init__(self, stack: Stack, options: Options, emit: Callable[[AnalysisEvent], None]) -> None:
        self.stack, self._is_saving = stack, False
        self.live = LiveSegmenter(
            stack.lights, lambda index: stack.pick([index]), options, emit, is_live=False
        )
        for index in spread_order(stack.lights.directions):
            self.live.add(index)
        self.live.finish(stack, None)

    def choose(self, options: Options) -> None:
        self.live.choose(options)
        self.live.finish(self.stack, None)

    def probe(self, x: int, y: int) -> None:
        self.live.probe(x, y)

    def save(self, out: Path) -> Future[Segmentation]:
        self._is_saving = True
        return self.live.finish(self.stack, out)

    def close(self) -> None:
        self.live.close(wait=self._is_saving)
