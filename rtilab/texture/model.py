"""A texture model holds surfaces. The classifier proper is trained on their renderings, for each light."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from rtilab.core.documents import Document
from rtilab.core.files import PathLike
from rtilab.core.version import VERSION
from rtilab.learning.datasets import MAX_CLASSES
from rtilab.learning.model_file import read_model, write_model
from rtilab.texture.options import LEAST_SIDE, Shrink, TrainOptions
from rtilab.texture.surface import Surface, slants_of

KIND = "texture"
_SLANT_STEP = 12


class Header(Document):
    classes: tuple[str, ...] = Field(min_length=2, max_length=MAX_CLASSES)
    shrink: Shrink
    options: TrainOptions
    captures: list[dict[str, Any]] = Field(default_factory=list)


@dataclass(frozen=True, eq=False)
class TextureModel:
    """The recovered surfaces of the training captures, which are rendered under each photograph's light."""

    header: Header
    surfaces: Sequence[Surface]
    labels: Sequence[int]
    """The index of each surface's class."""
    notes: Sequence[str] = ()
    """What was repaired or left out in the training captures. They are not stored."""

    @property
    def classes(self) -> tuple[str, ...]:
        return self.header.classes

    @property
    def slants(self) -> list[float]:
        """A few that span the lights it was trained with: just one for a ring."""
        every = slants_of(np.concatenate([each.lights for each in self.surfaces]))
        low, median, high = np.percentile(every, [10, 50, 90])
        steps = int((high - low) // _SLANT_STEP) if high - low > 1.5 * _SLANT_STEP else 0
        return [float(round(each)) for each in (np.linspace(low, high, steps + 1) if steps else [median])]

    def summary(self) -> dict[str, object]:
        found = {"slants": self.slants, "notes": list(self.notes)}
        return {"format": 1, "rtilab": VERSION, **self.header.model_dump(mode="json"), **found}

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
