"""Classes that were found or taught on one object, to be applied to the next."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from rtilab.core.arrays import Array
from rtilab.core.documents import Document
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.learning.model_file import read_model, write_model
from rtilab.segment.materials.classifier import Classifier
from rtilab.segment.materials.features import Describer, Recipe, elevation_bands
from rtilab.segment.materials.metric import DEPTH
from rtilab.segment.materials.units import Units
from rtilab.segment.options import MAX_CLASSES
from rtilab.stack.lights import Lights, angles

KIND = "segmentation"
ELEVATION_TOLERANCE = 4.0
Bands = tuple[tuple[int, float], ...]


def bands_of(lights: Lights) -> Bands:
    """The count and mean elevation of each band. Azimuths do not matter, so the object may be turned."""
    elevation = angles(lights.directions)[1]
    return tuple((len(band), round(float(elevation[band].mean()), 1)) for band in elevation_bands(lights))


class Header(Document):
    names: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_CLASSES)]
    recipe: Recipe
    bands: Bands
    factor: int = Field(ge=1, le=1000)
    """The classifier works on boxes of this many pixels a side."""
    odd_misfit: float = Field(gt=0)


@dataclass(frozen=True, eq=False)
class MaterialModel:
    classifier: Classifier
    recipe: Recipe
    bands: Bands
    factor: int
    names: tuple[str, ...] = ()

    def renamed(self, names: tuple[str, ...], new_classes: Array) -> "MaterialModel":
        """Class k becomes `new_classes[k]`."""
        units = self.classifier.units.regrouped(new_classes[self.classifier.units.classes])
        return replace(self, classifier=replace(self.classifier, units=units), names=names)

    def fits(self, lights: Lights) -> bool:
        bands = bands_of(lights)
        return len(bands) == len(self.bands) and all(
            ours[0] == theirs[0] and abs(ours[1] - theirs[1]) <= ELEVATION_TOLERANCE
            for ours, theirs in zip(self.bands, bands, strict=True)
        )

    def check(self, lights: Lights, is_colour: bool) -> None:
        """Refuse frames whose features would mean something else."""
        if not self.fits(lights):
            taught, given = (
                ", ".join(f"{n} at {up:.0f}°" for n, up in b) for b in (self.bands, bands_of(lights))
            )
            raise RtilabError(
                f"the model was taught with lights {taught}, but these are {given}: use the same plan"
            )
        if self.recipe.has_colour != is_colour:
            raise RtilabError(
                f"the model was taught on {'grey' if is_colour else 'colour'} frames, unlike these"
            )
        if self.classifier.projection.shape[1] != Describer(self.recipe, lights).depth + 1:
            raise RtilabError("the model is damaged: it does not have the features that its lights give")

    def save(self, path: PathLike) -> None:
        classifier = self.classifier
        header = Header(
            names=self.names,
            recipe=self.recipe,
            bands=self.bands,
            factor=self.factor,
            odd_misfit=classifier.odd_misfit,
        )
        arrays = {"projection": classifier.projection, "linear_projection": classifier.linear_projection}
        write_model(path, KIND, header, arrays | vars(classifier.units))


def load_model(path: PathLike) -> MaterialModel:
    file = read_model(path, KIND, Header)
    header = file.header
    projection = file.array("projection", (DEPTH, None)).astype(np.float32)
    linear = file.array("linear_projection", (None, projection.shape[1])).astype(np.float32)
    whiteners = file.array("whiteners", (None, DEPTH, DEPTH + 1)).astype(np.float32)
    prices = file.array("prices", (len(whiteners),)).astype(np.float32)
    classes = file.indices("classes", (len(whiteners),), len(header.names)).astype(np.intp)
    if len(np.unique(classes)) != len(header.names) or len(prices) > 1000 or (prices <= 0).any():
        raise file.damaged("its units do not match its classes")
    classifier = Classifier(projection, Units(whiteners, prices, classes), linear, header.odd_misfit)
    return MaterialModel(classifier, header.recipe, header.bands, header.factor, header.names)
