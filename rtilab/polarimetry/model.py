"""A model that gives each pixel a material and a normal."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from pydantic import Field

from rtilab.core.arrays import Array
from rtilab.core.documents import Document, one_of
from rtilab.core.files import PathLike
from rtilab.core.version import VERSION
from rtilab.learning.datasets import MAX_CLASSES
from rtilab.learning.model_file import read_model, write_model
from rtilab.polarimetry.features import POOLED, SUBSETS, either_side, paper_features, physical_features
from rtilab.polarimetry.image import Geometry
from rtilab.polarimetry.network import Network
from rtilab.polarimetry.samples import unit

if TYPE_CHECKING:
    from rtilab.polarimetry.forest import Forest

Part: TypeAlias = "Network | Forest"
Method = Annotated[Literal["network", "forest"], one_of("network", "forest")]
Elements = Annotated[str, one_of(*SUBSETS)]
KIND = "mueller"
MATERIALS, NORMALS = ("materials",), ("normals",)
CHUNK = 2048


class Header(Document):
    method: Method
    elements: Elements
    geometry: Geometry
    classes: tuple[str, ...] = Field(min_length=1, max_length=MAX_CLASSES)
    with_normals: tuple[str, ...]
    """The materials whose normals it learnt."""
    uses_colour: bool
    pixels: int
    seed: int


class Prediction(NamedTuple):
    labels: Array
    normals: Array
    """Zero if the model learnt none."""


@dataclass(frozen=True, eq=False)
class MuellerModel:
    """Colour halves the error of normals on the materials that were learnt, and misleads on any other.

    So the default model has two networks for normals, and `colours` decides which one a pixel gets.
    """

    header: Header
    parts: dict[str, Part]
    colours: Array
    """For each material with normals: the colour of its depolarised light, then how far that may stray."""

    def predict(self, matrices: Array) -> Prediction:
        """`matrices` are N × wavelengths × 16, each with a positive first element."""
        result = Prediction(np.zeros(len(matrices), np.uint8), np.zeros((len(matrices), 3), np.float32))
        is_forest, elements = self.header.method == "forest", SUBSETS[self.header.elements].elements
        size = 8 * CHUNK if is_forest else CHUNK
        for chunk in (slice(start, start + size) for start in range(0, len(matrices), size)):
            inputs, colour = model_inputs(matrices[chunk], elements, is_forest)
            if "materials" in self.parts:
                result.labels[chunk] = self.parts["materials"](
                    inputs if is_forest else either_side(inputs)
                ).argmax(1)
            if "normals" in self.parts:
                result.normals[chunk] = unit(self._normals(inputs, colour))
        return result

    def _normals(self, inputs: Array, colour: Array) -> Array:
        if self.header.method == "forest":
            return self.parts["normals"](inputs)
        apart = ((colour - self.colours[:, :-1, None]) ** 2).sum(1)
        familiar = (apart < self.colours[:, -1:] ** 2).any(0)
        normals = np.empty((len(inputs), 3), np.float32)
        for name, chosen in (("normals", ~familiar), ("familiar", familiar)):
            if chosen.any():
                normals[chosen] = self.parts[name](inputs[:, : input_counts(self.header)[name]][chosen])
        return normals

    def summary(self) -> dict[str, object]:
        header = self.header.model_dump(mode="json")
        options = {key: header.pop(key) for key in ("method", "elements", "seed")}
        return {"format": 1, "rtilab": VERSION, "options": options, **header.pop("geometry"), **header}

    def save(self, path: PathLike) -> None:
        arrays = {f"{name}.{key}": a for name, part in self.parts.items() for key, a in part.arrays().items()}
        write_model(path, KIND, self.header, arrays | {"colours": self.colours})

    @classmethod
    def load(cls, model: "PathLike | MuellerModel") -> "Self | MuellerModel":
        if isinstance(model, MuellerModel):
            return model
        file = read_model(model, KIND, Header)
        header, read = file.header, Network.read
        if header.method == "forest":
            from rtilab.polarimetry.forest import Forest

            read = Forest.read  # type: ignore[assignment]
        colours = file.array("colours", (None, len(header.geometry.wavelengths_nm) + 1)).astype(np.float32)
        names = ["materials"] * (len(header.classes) > 1) + ["normals"] * bool(header.with_normals)
        names += ["familiar"] * bool(len(colours))
        counts, outputs = input_counts(header), {"materials": len(header.classes)}
        return cls(
            header, {name: read(file, name, counts[name], outputs.get(name, 3)) for name in names}, colours
        )


def input_counts(header: Header) -> dict[str, int]:
    count = len(header.geometry.wavelengths_nm)
    if header.method == "forest":
        return dict.fromkeys(
            ("materials", "normals", "familiar"), count * len(SUBSETS[header.elements].elements)
        )
    return {"normals": POOLED, "familiar": POOLED + 2 * count, "materials": POOLED + 17 * count}


def model_inputs(matrices: Array, elements: tuple[int, ...], is_forest: bool) -> tuple[Array, Array]:
    if is_forest:
        return paper_features(matrices, elements), np.zeros(0)
    if len(elements) < 15:
        matrices = np.where(np.isin(np.arange(16), (0, *elements)), matrices, 0)
    inputs, colour = physical_features(matrices)
    return inputs.T, colour


def has_colour(matrices: Array) -> bool:
    """False for one wavelength, and for matrices that were each divided by their first element."""
    return bool((abs(matrices[:, :, 0] / matrices[:, :1, 0] - 1) > 1e-3).any())
