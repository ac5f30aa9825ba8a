"""What a segmentation method offers, and where each one lives."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Protocol, cast

from rtilab.core.arrays import Array
from rtilab.segment.options import Options
from rtilab.stack.planes import Planes, Raster

_MODULES = {"materials": "materials.method", "som": "paper_som", "kmeans-std": "paper_kmeans"}


@dataclass(frozen=True, eq=False)
class Labelling:
    labels: Array
    """uint8 over the region: 0 outside, else 1 to `count`."""
    count: int
    notes: tuple[str, ...] = ()
    details: dict[str, object] = field(default_factory=dict)
    """How the method was set up, for the summary."""


class Preview(Protocol):
    def update(self, raster: Raster, inside: Array, frames: list[int]) -> Labelling:
        """Label the raster again, now that it holds `frames`."""


class Method(Protocol):
    """A module with these functions."""

    def prepare(self) -> None:
        """Load libraries and kernels. Runs while the frames are being decoded."""

    def label(self, planes: Planes, inside: Array, options: Options) -> Labelling:
        """Fit afresh and label every pixel that is `inside`."""

    def preview(self, planes: Planes, options: Options) -> Preview:
        """Start a map that follows the frames as they arrive."""


def needs_colour(options: Options) -> bool:
    return options.method == "materials"


def load_method(options: Options) -> Method:
    method = cast(Method, import_module(f"rtilab.segment.{_MODULES[options.method]}"))
    method.prepare()
    return method
