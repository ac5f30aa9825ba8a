"""A model that gives each pixel a material and a normal."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from pydantic import Field

from rtilab.core.arrays import Array
from rtilab.core.documents import Document, one_of
from rtilab.core.files import PathLike
from rtilab.core.version import VERSION
from rtilab.learning.datasets import MAX_CLASSES
from rtilab.learning.model_file import ModelFile, read_model, write_model
from rtilab.polarimetry.features import POOLED, SUBSETS, either_side, paper_features, physical_features
from rtilab.polarimetry.image import Geometry
from rtilab.polarimetry.network import Network
from rtilab.polarimetry.samples import unit

if TYPE_CHECKING:
    from rtilab.polarimetry.forest import Forest

Part: TypeAlias = "Network | Forest"
Method = Annotated[Literal["network", "forest"], one_of("network", "forest")]
Elements = Annotated[str, one_of(*SUBSETS)]
KIND, FORMAT = "mueller", 2
MATERIALS, NORMALS = ("materials",), ("normals",)
CHUNK = 2048
NEAR_RAD = 0.1
LEAST_CHANCE, FAMILIAR_CHANCE = 0.5, 0.8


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
    """The likeliest class, even where the pixel is unknown."""
    normals: Array
    """Zero if the model learnt none."""
    is_known: Array
    confidence: Array
    """The probability that the class is right and its normal, if it has one, within `NEAR_RAD`."""


@dataclass(frozen=True, eq=False)
class MuellerModel:
    """Colour halves the error of normals on the materials that were learnt, and misleads on any other.

    So the default model has three networks for normals: `familiar` for a known material in direct light,
    `walled` for one that a facing wall lights too, and one that is blind to colour for the rest. The network
    for materials chooses: it has an output for each material in either light, and a last for anything else.
    """

    header: Header
    parts: dict[str, Part]
    colours: Array | None = None
    """Only of format 1, which tells doubt by them: each material's colour, then how far that may stray."""

    def predict(self, matrices: Array) -> Prediction:
        """`matrices` are N × wavelengths × 16, each with a positive first element."""
        count, is_forest = len(matrices), self.header.method == "forest"
        kinds = (count, np.uint8), ((count, 3), np.float32), (count, bool), (count, np.float32)
        result = Prediction(*(np.zeros(*kind) for kind in kinds))
        size, apply = (8 * CHUNK, self._by_forests) if is_forest else (CHUNK, self._by_networks)
        has_shape = np.isin(self.header.classes, self.header.with_normals)
        for chunk in (slice(start, start + size) for start in range(0, count, size)):
            chances, normals, near = apply(matrices[chunk])
            result.labels[chunk] = labels = chances.argmax(1)
            chance = chances[np.arange(len(labels)), labels]
            result.normals[chunk], result.is_known[chunk] = unit(normals), chance >= LEAST_CHANCE
            result.confidence[chunk] = chance * np.where(has_shape[labels], near, 1)
        return result

    def _by_forests(self, matrices: Array) -> tuple[Array, Array, Array | float]:
        """Each class's probability, the normal, and the probability that it is near."""
        inputs, parts = paper_features(matrices, SUBSETS[self.header.elements].elements), self.parts
        votes = parts["materials"](inputs) if "materials" in parts else np.ones((len(inputs), 1))
        return votes, parts["normals"](inputs) if "normals" in parts else np.zeros((len(inputs), 3)), 1

    def _by_networks(self, matrices: Array) -> tuple[Array, Array, Array | float]:
        inputs, colour = network_inputs(matrices, SUBSETS[self.header.elements].elements)
        parts, counts, normals = self.parts, input_counts(self.header), np.zeros((len(inputs), 3), np.float32)
        scores = parts["materials"](either_side(inputs)) if "materials" in parts else normals[:, :1]
        chances = _softmax(scores)
        if self.colours is None:
            direct, bounced = np.split(chances[:-1], 2)
            familiar, walled = chances[-1] < 1 - FAMILIAR_CHANCE, bounced.sum(0) > direct.sum(0)
            chances = direct + bounced
        else:
            apart = ((colour - self.colours[:, :-1, None]) ** 2).sum(1)
            familiar, walled = (apart < self.colours[:, -1:] ** 2).any(0), np.False_
        choices = {"normals": ~familiar, "familiar": familiar & ~walled, "walled": familiar & walled}
        for name, chosen in choices.items():
            if name in parts and chosen.any():
                normals[chosen] = parts[name](inputs[:, : counts[name]][chosen])
        near = _softmax(parts["near"](inputs[:, : counts["near"]]))[1] if "near" in parts else 1
        return chances.T, normals, near

    @property
    def knows_variation(self) -> bool:
        """False of forests and of format 1, which learnt only the pixels as they were given."""
        return self.header.method == "network" and self.colours is None

    def summary(self) -> dict[str, object]:
        header = self.header.model_dump(mode="json")
        options = {key: header.pop(key) for key in ("method", "elements", "seed")}
        return {"format": 1, "rtilab": VERSION, "options": options, **header.pop("geometry"), **header}

    def save(self, path: PathLike) -> None:
        arrays = {f"{name}.{key}": a for name, part in self.parts.items() for key, a in part.arrays().items()}
        colours = {} if self.colours is None else {"colours": self.colours}
        write_model(path, KIND, self.header, arrays | colours, FORMAT)

    @classmethod
    def load(cls, model: "PathLike | MuellerModel") -> "Self | MuellerModel":
        if isinstance(model, MuellerModel):
            return model
        file = read_model(model, KIND, Header, Header)
        header, read, colours = file.header, Network.read, None
        classes, has_normals = len(header.classes), bool(header.with_normals)
        outputs = {"materials": classes * (classes > 1), "normals": 3 * has_normals}
        if header.method == "forest":
            from rtilab.polarimetry.forest import Forest

            read = Forest.read  # type: ignore[assignment]
        elif "colours" in file.arrays:
            colours = file.array("colours", (None, len(header.geometry.wavelengths_nm) + 1)).astype(
                np.float32
            )
            outputs["familiar"] = 3 * bool(len(colours))
            read = _read_blind_to_noise if file.format == 1 else read
        else:
            outputs |= {"materials": 2 * classes + 1, "near": 2 * has_normals}
            outputs |= dict.fromkeys(("familiar", "walled"), 3 * has_normals)
        counts = input_counts(header)
        parts = {name: read(file, name, counts[name], count) for name, count in outputs.items() if count}
        return cls(header, dict(parts), colours)


def _read_blind_to_noise(file: ModelFile[Any], name: str, inputs: int, outputs: int) -> Network:
    """A network of format 1, with a weight of zero for the input that it lacks."""
    old = Network.read(file, name, inputs - 1, outputs)
    mean, scale, first = (np.insert(each, POOLED - 1, 0, 0) for each in (old.mean, old.scale, old.layers[0]))
    return Network(mean, scale, [first, *old.layers[1:]])


def _softmax(scores: Array) -> Array:
    """From pixels × classes to classes × pixels, along which NumPy sums far more quickly."""
    shares = np.ascontiguousarray(scores.T)
    shares = np.exp(np.maximum(shares - shares.max(0), -30))
    return np.asarray(shares / shares.sum(0))


def input_counts(header: Header) -> dict[str, int]:
    count = len(header.geometry.wavelengths_nm)
    if header.method == "forest":
        return dict.fromkeys(("materials", "normals"), count * len(SUBSETS[header.elements].elements))
    coloured = dict.fromkeys(("familiar", "walled", "near"), POOLED + 2 * count)
    return {"normals": POOLED, "materials": POOLED + 17 * count, **coloured}


def network_inputs(matrices: Array, elements: tuple[int, ...]) -> tuple[Array, Array]:
    if len(elements) < 15:
        matrices = np.where(np.isin(np.arange(16), (0, *elements)), matrices, 0)
    inputs, colour = physical_features(matrices)
    return inputs.T, colour


def has_colour(matrices: Array) -> bool:
    """False for one wavelength, and for matrices that were each divided by their first element."""
    return bool((abs(matrices[:, :, 0] / matrices[:, :1, 0] - 1) > 1e-3).any())
