"""What a segmentation method offers, and where each one lives."""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

from rtilab.core.arrays import Array
from rtilab.segment.options import Options
from rtilab.segment.overview import Overview
from rtilab.stack.lights import Lights
from rtilab.stack.planes import Layers, Planes

if TYPE_CHECKING:
    from rtilab.segment.materials.model import MaterialModel

_MODULES = {"materials": "materials.method", "som": "paper_som", "kmeans-std": "paper_kmeans"}


@dataclass(frozen=True, eq=False)
class Labelling:
    labels: Array
    """uint8 over the region: 0 outside, else 1 to `count`."""
    count: int
    notes: tuple[str, ...] = ()
    details: dict[str, object] = field(default_factory=dict)
    """How the method was set up, for the summary."""
    confidence: Array | None = None
    """uint8: the chance that the class is right, from 0 to 255."""
    anomaly: Array | None = None
    """uint8: 0 for ordinary pixels, 128 and up for those that fit no class."""
    model: "MaterialModel | None" = None
    has_unknown: bool = False
    """Whether the last class is what a taught model has never seen."""
    names: tuple[str, ...] = ()
    colours: tuple[str, ...] = ()
    aside: tuple[bool, ...] = ()
    """For each class, as far as they are known: its name, display colour, and whether it has no share."""
    backdrop: tuple[int, ...] = ()
    """The labels of what the object seems to lie on."""


class Preview(Protocol):
    def update(self, overview: Overview, inside: Array) -> Labelling:
        """Label the overview again, now that it holds more frames. `inside` is of its size."""

    def look_ahead(self, overview: Overview, inside: Array) -> None:
        """Use the wait for the next frame, so that `update` is quick when it comes."""


class Method(Protocol):
    """A module with these functions."""

    def prepare(self) -> None:
        """Load libraries and kernels. Runs while the frames are being decoded."""

    def label(self, overview: Overview, inside: Array, options: Options) -> Labelling:
        """Fit afresh and label every pixel of the overview's planes that is `inside`."""

    def preview(self, planes: Planes, options: Options) -> Preview:
        """Start a map that follows the frames as they arrive."""


def layers_for(options: Options) -> Layers:
    has_colour = options.method == "materials"
    needs_directions = bool(options.model) or options.by == "finish"
    return Layers(mean_colour=has_colour, light_colour=has_colour, needs_directions=needs_directions)


def check_model(path: Path, lights: Lights | None = None, is_colour: bool | None = None) -> None:
    """Refuse a saved model that is damaged, or that these lights or frames do not suit."""
    from rtilab.segment.materials.model import load_model

    model = load_model(path)
    if lights is not None:
        model.check(lights, model.recipe.has_colour if is_colour is None else is_colour)


def load_method(options: Options) -> Method:
    method = cast(Method, import_module(f"rtilab.segment.{_MODULES[options.method]}"))
    method.prepare()
    return method
