"""Classes that were found or taught on some objects, to be applied to the next."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from rtilab.core.arrays import Array
from rtilab.core.documents import Document
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.learning.model_file import ModelFile, read_model, write_model
from rtilab.segment.materials.classifier import Classifier
from rtilab.segment.materials.features import Describer, Recipe, elevation_bands
from rtilab.segment.materials.metric import DEPTH
from rtilab.segment.materials.units import Units
from rtilab.segment.options import MAX_CLASSES, Colour
from rtilab.stack.lights import Lights, angles
from rtilab.stack.planes import Raster

KIND = "segmentation"
MOST_LESSONS, MOST_EXAMPLES = 100, 100_000
# In degrees: how near a lamp must be to one that taught the model, for examples and for fitted units.
NEAR_ELEVATION, SAME_ELEVATION = 15.0, 4.0
FEWEST_LIGHTS = 3
Names = Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_CLASSES)]
Bands = tuple[tuple[int, float], ...]


class _Format1(Document):
    names: Names
    recipe: Recipe
    bands: Bands
    factor: int = Field(ge=1, le=1000)
    odd_misfit: float = Field(gt=0)


class Header(Document):
    names: Names
    colours: tuple[Colour, ...]
    aside: tuple[bool, ...]
    recipe: Recipe
    factor: int | None = Field(None, ge=1, le=1000)
    lessons: int = Field(ge=1, le=MOST_LESSONS)


@dataclass(frozen=True, eq=False)
class Lesson:
    """Example pixels from one object, as one row, at the exposure of the model's first."""

    pixels: Raster
    classes: Array
    """From 0."""


@dataclass(frozen=True, eq=False)
class FittedUnits:
    """What format 1 holds in place of examples. It suits only the lights that it was taught under."""

    classifier: Classifier
    bands: Bands


@dataclass(frozen=True, eq=False)
class MaterialModel:
    """Examples and not a fitted rule, so that the rule can be fitted anew for other lights and exposures."""

    recipe: Recipe
    lessons: tuple[Lesson, ...]
    factor: int | None = None
    """Set if the classes show only in boxes of this many pixels a side, and not in an overview."""
    names: tuple[str, ...] = ()
    colours: tuple[str, ...] = ()
    aside: tuple[bool, ...] = ()
    fitted: FittedUnits | None = None

    def renumbered(self, new_classes: Array) -> "MaterialModel":
        """Class k becomes `new_classes[k]`."""
        return replace(
            self, lessons=tuple(replace(each, classes=new_classes[each.classes]) for each in self.lessons)
        )

    def usable_lights(self, lights: Lights) -> Array:
        """Indices of those that every lesson had lamps near, in elevation."""
        elevation, is_near = angles(lights.directions)[1], np.ones(len(lights), bool)
        for lesson in self.lessons:
            taught = angles(lesson.pixels.lights.directions)[1]
            is_near &= abs(elevation[:, None] - taught).min(axis=1) <= NEAR_ELEVATION
        return np.flatnonzero(is_near)

    def check(self, lights: Lights, is_colour: bool) -> None:
        """Refuse frames whose features would mean something else."""
        if self.recipe.has_colour != is_colour:
            raise RtilabError(
                f"the model was taught on {'grey' if is_colour else 'colour'} frames, unlike these"
            )
        if self.fitted:
            _check_same_bands(self.fitted, self.recipe, lights)
        elif len(self.usable_lights(lights)) < min(FEWEST_LIGHTS, len(lights)):
            taught = ", ".join(_in_words(bands_of(lesson.pixels.lights)) for lesson in self.lessons[:3])
            raise RtilabError(
                f"the model was taught with lights {taught}, but these are {_in_words(bands_of(lights))}: "
                f"it needs {FEWEST_LIGHTS} within {NEAR_ELEVATION:.0f}° of those elevations"
            )

    def save(self, path: PathLike) -> None:
        if len(self.lessons) > MOST_LESSONS:
            raise RtilabError(f"a model holds the examples of at most {MOST_LESSONS} objects")
        described = {key: getattr(self, key) for key in ("names", "colours", "aside", "recipe", "factor")}
        arrays: dict[str, Array] = {}
        for number, lesson in enumerate(self.lessons):
            pixels = lesson.pixels
            arrays |= {f"signals{number}": pixels.signals[:, 0], f"classes{number}": lesson.classes}
            arrays |= {f"lights{number}": pixels.lights.directions}
            arrays |= {} if pixels.colour is None else {f"colour{number}": pixels.colour[0]}
        write_model(path, KIND, Header(**described, lessons=len(self.lessons)), arrays, version=2)


def bands_of(lights: Lights) -> Bands:
    """The count and mean elevation of each band. Azimuths do not matter, so the object may be turned."""
    elevation = angles(lights.directions)[1]
    return tuple((len(band), round(float(elevation[band].mean()), 1)) for band in elevation_bands(lights))


def _in_words(bands: Bands) -> str:
    return ", ".join(f"{count} at {elevation:.0f}°" for count, elevation in bands)


def _check_same_bands(fitted: FittedUnits, recipe: Recipe, lights: Lights) -> None:
    bands = bands_of(lights)
    if len(bands) != len(fitted.bands) or any(
        ours[0] != theirs[0] or abs(ours[1] - theirs[1]) > SAME_ELEVATION
        for ours, theirs in zip(fitted.bands, bands, strict=True)
    ):
        raise RtilabError(
            f"the model was taught with lights {_in_words(fitted.bands)}, but these are {_in_words(bands)}: "
            "apply it once under its own lights and save it again, and it will take others too"
        )
    if fitted.classifier.projection.shape[1] != Describer(recipe, lights).depth + 1:
        raise RtilabError("the model is damaged: it does not have the features that its lights give")


def load_model(path: PathLike) -> MaterialModel:
    file: ModelFile[_Format1 | Header] = read_model(path, KIND, _Format1, Header)
    if isinstance(header := file.header, _Format1):
        fitted = FittedUnits(_stored_classifier(file, header), header.bands)
        return MaterialModel(header.recipe, (), header.factor, header.names, fitted=fitted)
    if not len(header.names) == len(header.colours) == len(header.aside):
        raise file.damaged("its names and colours do not match")
    lessons = []
    for number in range(header.lessons):
        directions = file.array(f"lights{number}", (None, 3))
        signals = file.array(f"signals{number}", (len(directions), None)).astype(np.float32)
        count = signals.shape[1]
        if not (
            signals.size and count <= MOST_EXAMPLES and np.allclose((directions**2).sum(axis=1), 1, atol=0.01)
        ):
            raise file.damaged(f"lesson {number + 1} is empty or too large, or its lights are no directions")
        colour = (
            file.array(f"colour{number}", (count, 3))[None].astype("f4") if header.recipe.has_colour else None
        )
        classes = file.indices(f"classes{number}", (count,), len(header.names)).astype(np.intp)
        lessons.append(Lesson(Raster(signals[:, None], colour, Lights(directions)), classes))
    return MaterialModel(
        header.recipe, tuple(lessons), header.factor, header.names, header.colours, header.aside
    )


def _stored_classifier(file: ModelFile[_Format1 | Header], header: _Format1) -> Classifier:
    projection = file.array("projection", (DEPTH, None)).astype(np.float32)
    linear = file.array("linear_projection", (None, projection.shape[1])).astype(np.float32)
    whiteners = file.array("whiteners", (None, DEPTH, DEPTH + 1)).astype(np.float32)
    scales = file.array("prices", (len(whiteners),)).astype(np.float32)
    classes = file.indices("classes", (len(whiteners),), len(header.names)).astype(np.intp)
    if len(np.unique(classes)) != len(header.names) or len(scales) > 1000 or (scales <= 0).any():
        raise file.damaged("its units do not match its classes")
    return Classifier(projection, Units(whiteners, scales, classes), linear, header.odd_misfit)
