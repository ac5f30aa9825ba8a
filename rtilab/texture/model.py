"""A texture model holds surfaces. The classifier proper is trained on their renderings, for each light."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import Field

from rtilab.core.arrays import Array
from rtilab.core.documents import Document
from rtilab.core.files import PathLike
from rtilab.core.threads import thread_map
from rtilab.core.version import VERSION
from rtilab.learning.datasets import MAX_CLASSES
from rtilab.learning.model_file import read_model, write_model
from rtilab.texture.discriminant import Discriminant, Gaussian
from rtilab.texture.gabor import is_blank, texture_features
from rtilab.texture.options import ANY, LEAST_SIDE, Rotation, Shrink, TrainOptions
from rtilab.texture.samples import middle
from rtilab.texture.surface import Surface, light_from, slants_of

KIND = "texture"
# Renderings to either side cover lamps that are near or badly measured, and a sample that is laid askew.
_TILT_SPREAD = (-25, 0, 25)
_MOST_NOISE_GAIN = 3.0
# The features cannot tell a half turn, of the light or of the sample.
_ANY_TURN = tuple(np.arange(0, 180, 22.5).tolist())
_TILT_STEP = 15
_TILT_WINDOW = 256
_TILT_CELLS = 4096


class Header(Document):
    classes: tuple[str, ...] = Field(min_length=2, max_length=MAX_CLASSES)
    shrink: Shrink
    options: TrainOptions
    captures: list[dict[str, Any]] = Field(default_factory=list)


@dataclass(frozen=True, eq=False)
class TextureModel:
    header: Header
    surfaces: Sequence[Surface]
    labels: Sequence[int]
    """The index of each surface's class."""
    _tilt_tables: dict[object, list[Discriminant]] = field(default_factory=dict, repr=False)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.header.classes

    @property
    def slant(self) -> float:
        """The usual slant of the lights it was trained with."""
        return float(np.median(slants_of(np.concatenate([each.lights for each in self.surfaces]))).round(1))

    def discriminant(self, tilt: float, slant: float, rotation: Rotation = 0.0) -> Discriminant:
        """The classifier for photographs under one light, of samples turned anticlockwise by `rotation`."""

        def describe(job: tuple[int, Surface, float]) -> Gaussian:
            label, surface, turn = job
            lights = _training_lights(surface, tilt - turn, slant)
            return Gaussian.of(label, [_turned_features(surface, light, turn) for light in lights])

        gaussians = thread_map(describe, self._poses(self.surfaces, rotation), "Rendering the samples")
        return Discriminant(gaussians, self.header.options.discriminant)

    def estimate_tilt(self, features: Array, slant: float, rotation: Rotation = 0.0) -> float:
        """The tilt, from 0 to 180°, whose renderings explain a photograph's features best."""
        if (slant, rotation) not in self._tilt_tables:
            self._tilt_tables[slant, rotation] = self._tilt_table(slant, rotation)
        textured = np.flatnonzero(~is_blank(features))
        cells = features.reshape(len(features), -1)[:, textured[:: 1 + len(textured) // _TILT_CELLS]]
        scores = np.array(
            [rule.log_likelihoods(cells).max(axis=0) for rule in self._tilt_tables[slant, rotation]]
        )
        # Cells that no class explains, such as borders, must not outvote the rest.
        fits = -np.log1p(scores.max() - scores).mean(axis=1, dtype=float)
        best = int(fits.argmax())
        before, peak, after = fits.take([best - 1, best, best + 1], mode="wrap")
        between = (after - before) / (2 * (2 * peak - before - after) + 1e-12)
        return float(round((best + between) * _TILT_STEP) % 180)

    def _tilt_table(self, slant: float, rotation: Rotation) -> list[Discriminant]:
        small = [
            each.crop(*(middle(length, _TILT_WINDOW) for length in each.scaled_normals.shape[1:]))
            for each in self.surfaces
        ]

        def describe(tilt: int) -> Discriminant:
            gaussians = []
            for label, surface, turn in self._poses(small, rotation):
                light = _steadier_light(surface, tilt - turn, slant)
                gaussians.append(Gaussian.of(label, [_turned_features(surface, light, turn)]))
            return Discriminant(gaussians, "linear")

        return thread_map(describe, range(0, 180, _TILT_STEP), "Estimating the tilt")

    def _poses(self, surfaces: Sequence[Surface], rotation: Rotation) -> list[tuple[int, Surface, float]]:
        turns = _ANY_TURN if rotation == ANY else (float(rotation),)
        return [
            (label, each, turn) for label, each in zip(self.labels, surfaces, strict=True) for turn in turns
        ]

    def summary(self) -> dict[str, object]:
        return {"format": 1, "rtilab": VERSION, **self.header.model_dump(mode="json"), "slant": self.slant}

    def rows(self) -> list[dict[str, object]]:
        """A line for each capture."""
        return [
            {
                "class": self.classes[label],
                "lights": len(surface.lights),
                "window": "{2} × {1}".format(*surface.scaled_normals.shape),
                "shrink": self.header.shrink,
            }
            for label, surface in zip(self.labels, self.surfaces, strict=True)
        ]

    def save(self, path: PathLike) -> None:
        arrays = {"labels": np.array(self.labels, np.int32)}
        for index, surface in enumerate(self.surfaces):
            arrays[f"normals{index}"] = surface.scaled_normals.astype(np.float16)
            arrays[f"lights{index}"] = surface.lights
            arrays[f"residuals{index}"] = surface.residuals
        write_model(path, KIND, self.header, arrays)


def load_texture_model(path: PathLike) -> TextureModel:
    file = read_model(path, KIND, Header)
    labels = file.indices("labels", (None,), len(file.header.classes)).tolist()
    if len(set(labels)) < len(file.header.classes):
        raise file.damaged("a class has no surface")
    surfaces = []
    for index in range(len(labels)):
        normals = file.array(f"normals{index}", (3, None, None)).astype(np.float32)
        lights = file.array(f"lights{index}", (None, 3)).astype(float)
        residuals = file.array(f"residuals{index}", (None, *normals.shape[1:]))
        if min(normals.shape[1:]) < LEAST_SIDE or len(lights) < max(3, len(residuals)):
            raise file.damaged(f"surface {index} is too small or has too few lights")
        if np.linalg.matrix_rank(lights) < 3:
            raise file.damaged(f"the lights of surface {index} lie in one plane")
        surfaces.append(Surface(normals, lights, residuals))
    return TextureModel(file.header, surfaces, labels)


def _turned_features(surface: Surface, light: Array, turn: float) -> Array:
    # Turning the filters back, in place of turning the picture, blurs nothing.
    return texture_features(surface.render(light), -turn)


def _steadier_light(surface: Surface, tilt: float, slant: float) -> Array:
    """Light from the opposite side shows the same contrast, and may be much nearer the recovery lights."""
    light, opposite = light_from(tilt, slant), light_from(tilt + 180, slant)
    return opposite if surface.noise_gain(opposite) < 0.8 * surface.noise_gain(light) else light


def _training_lights(surface: Surface, tilt: float, slant: float) -> list[Array]:
    lights = [_steadier_light(surface, tilt + offset, slant) for offset in _TILT_SPREAD]
    asked = light_from(tilt, slant)
    return [*lights, asked] if surface.noise_gain(asked) < _MOST_NOISE_GAIN else lights
