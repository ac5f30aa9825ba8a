"""Apply a model: maps of materials, normals and heights."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from rtilab.core.analysis import Analysis, Flag, Result
from rtilab.core.arrays import Array
from rtilab.core.documents import Document
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike, write_csv, write_json
from rtilab.core.outputs import check_folder, filling
from rtilab.core.text import numbered_prefixes
from rtilab.core.threads import row_bands, thread_map
from rtilab.core.version import VERSION
from rtilab.learning.datasets import UNKNOWN
from rtilab.polarimetry.features import SUBSETS
from rtilab.polarimetry.image import MuellerImage
from rtilab.polarimetry.model import MuellerModel, has_colour
from rtilab.polarimetry.pooling import pooled
from rtilab.polarimetry.reading import read_mueller

if TYPE_CHECKING:
    from rtilab.learning.label_maps import LabelMap

Input = PathLike | MuellerImage
KIND = "mueller classify"
UNKNOWN_LABEL = 255
NOTED_CONFIDENCE = 0.8
_CLEAN_ONLY = (
    "this model never met noise, another lamp or a foreign material, so its confidence is too high on those; "
    "one trained now by the default method has"
)


class _WithModel(Document):
    model: Annotated[Path, Flag("FILE", "A file written by 'train'.")]


@dataclass(frozen=True, eq=False)
class MuellerMaps:
    input: str
    classes: tuple[str, ...]
    labels: Array
    """H × W: 0 where nothing was measured, 1 for the first of `classes` and so on, and 255 for unknown."""
    normals: Array | None
    """H × W × 3; zero on materials whose normals the model did not learn, and None if that is all of them."""
    confidence: Array
    """H × W: the probability that the material is right and the normal within 0.1 rad."""

    @cached_property
    def heights(self) -> Array | None:
        """In pixels, towards the camera; NaN where there is no normal."""
        from rtilab.shape.integrate import integrate

        return integrate(self.normals) if self.normals is not None and self.normals.any() else None

    @cached_property
    def label_map(self) -> "LabelMap":
        from rtilab.learning.label_maps import PALETTE, Key, LabelMap

        keys = [Key(index + 1, name, PALETTE[index]) for index, name in enumerate(self.classes)]
        return LabelMap(self.labels, [*keys, Key(UNKNOWN_LABEL, UNKNOWN, "#6e6e6e")])

    @cached_property
    def _counts(self) -> Array:
        return np.bincount(self.labels[self.labels > 0], minlength=UNKNOWN_LABEL + 1)

    def share(self, label: int) -> float:
        """Of the measured pixels."""
        return float(self._counts[label] / self._counts.sum())

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"label": label, "class": name, "pixels": int(self._counts[label]), "share": self.share(label)}
            for label, name in enumerate(self.classes, 1)
        ]

    def summary(self) -> dict[str, Any]:
        most = int(self._counts.argmax())
        return {
            "input": self.input,
            "class": UNKNOWN if most == UNKNOWN_LABEL else self.classes[most - 1],
            "share": self.share(most),
            "unknown_share": self.share(UNKNOWN_LABEL),
            "confidence": float(self.confidence.sum(dtype=float) / self._counts.sum()),
            "classes": self.rows(),
        }

    def write(self, folder: Path, prefix: str) -> None:
        import tifffile

        from rtilab.polarimetry.pictures import label_picture, write_confidence_picture, write_normal_picture
        from rtilab.stack.images import write_png

        self.label_map.write(folder / f"{prefix}labels.tif")
        write_png(folder / f"{prefix}labels.png", label_picture(self.label_map))
        tifffile.imwrite(folder / f"{prefix}confidence.tif", self.confidence)
        write_confidence_picture(folder / f"{prefix}confidence.png", self.confidence)
        if self.normals is not None and self.heights is not None:
            tifffile.imwrite(folder / f"{prefix}normals.tif", self.normals, photometric="rgb")
            write_normal_picture(folder / f"{prefix}normals.png", self.normals)
            tifffile.imwrite(folder / f"{prefix}height.tif", self.heights)


@dataclass(frozen=True, eq=False)
class MuellerClassification(Result):
    """What `classify_mueller` found: one entry of `maps` for each input."""

    model: MuellerModel
    maps: tuple[MuellerMaps, ...]
    inputs: tuple[Path, ...] = ()

    @property
    def notes(self) -> list[str]:
        doubts = [
            f"{row['input']}: only {row['confidence']:.0%} of the pixels are likely to be right, and "
            f"{row['unknown_share']:.0%} are like no material that was learnt; see confidence.png"
            for row in self.rows()
            if row["confidence"] < NOTED_CONFIDENCE
        ]
        return doubts if self.model.knows_variation else [_CLEAN_ONLY, *doubts]

    def rows(self) -> list[dict[str, Any]]:
        return [
            {key: value for key, value in each.summary().items() if key != "classes"} for each in self.maps
        ]

    def figures(self) -> dict[str, Any]:
        return {key: value for key, value in self.rows()[0].items() if key != "input"}

    def class_rows(self) -> list[dict[str, Any]]:
        return [
            {"input": maps.input, "label": label, "name": name}
            | {"share": maps.share(label), "display_colour": colour}
            for maps in self.maps
            for label, name, colour in maps.label_map.keys
        ]

    def picture(self) -> Array:
        """The classes of the first image."""
        from rtilab.polarimetry.pictures import label_picture

        return label_picture(self.maps[0].label_map)

    def summary(self) -> dict[str, Any]:
        model = self.model.summary()
        results = [each.summary() for each in self.maps]
        return {
            "format": 1,
            "rtilab": VERSION,
            "options": model.pop("options"),
            "model": model,
            "results": results,
            "notes": self.notes,
        }

    def save(self, out: PathLike) -> None:
        _check_not_an_image(out)
        with filling(out, KIND, self.inputs) as folder:
            for maps, prefix in zip(self.maps, numbered_prefixes([m.input for m in self.maps]), strict=True):
                maps.write(folder, prefix)
            write_csv(folder / "classes.csv", self.class_rows())
            write_json(folder / "summary.json", self.summary())


def _check_not_an_image(out: PathLike) -> None:
    if (Path(out) / "mueller.yaml").exists():
        raise RtilabError(
            f"{out} holds a Mueller image, whose true normals these would pass for; choose another"
        )


def _apply(model: MuellerModel, image: MuellerImage, channels: list[int]) -> MuellerMaps:
    header, shape = model.header, image.matrices.shape[:2]
    labels, confidence = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
    elements = SUBSETS[header.elements].elements
    normals = np.zeros((*shape, 3), np.float32) if header.with_normals else None
    has_shape = np.isin(header.classes, header.with_normals)

    def predict(rows: slice) -> bool:
        # Pooling needs the row above and the row below.
        top = max(rows.start - 1, 0)
        usable, matrices = image.pixels(slice(top, min(rows.stop + 1, shape[0])), channels, elements)
        is_coloured = has_colour(matrices[::16])
        if model.knows_variation:
            matrices = pooled(usable, matrices)
        skipped, usable = usable[: rows.start - top].sum(), usable[rows.start - top : rows.stop - top]
        found = model.predict(matrices[skipped : skipped + usable.sum()])
        labels[rows][usable] = np.where(found.is_known, found.labels + 1, UNKNOWN_LABEL)
        confidence[rows][usable] = found.confidence
        if normals is not None:
            normals[rows][usable] = found.normals * has_shape[found.labels, None]
        return is_coloured

    coloured = thread_map(predict, row_bands(shape[0], shape[1], 1 << 15), "Classifying")
    if not labels.any():
        raise RtilabError(f"{image.name} has no pixel that is lit and physical at every wavelength")
    if header.uses_colour and not any(coloured):
        raise RtilabError(
            f"{image.name} has each matrix divided by its first element, but the model learnt undivided ones"
        )
    return MuellerMaps(image.name, header.classes, labels, normals, confidence)


def classify_mueller(
    inputs: Input | Iterable[Input], model: PathLike | MuellerModel, out: PathLike | None = None
) -> MuellerClassification:
    """Give every pixel a material, a normal and a confidence.

    Parameters
    ----------
    inputs : path or MuellerImage, or several
        As for `read_mueller`. An image of another geometry than the model's is refused.
    model : path or MuellerModel
        From `train_mueller`.
    out : path, optional
        The folder to write.

    Returns
    -------
    MuellerClassification
        `maps` has, for each input, (H, W) labels, (H, W, 3) unit normals and an (H, W) confidence from 0 to
        1.
    """
    files = [] if isinstance(model, MuellerModel) else [Path(model)]
    model = MuellerModel.load(model)
    geometry = model.header.geometry
    sources = [inputs] if isinstance(inputs, str | os.PathLike | MuellerImage) else inputs
    images = [read_mueller(source, phase_angle=geometry.phase_angle) for source in sources]
    channels = [geometry.channels_in(image.description, image.name, "the model") for image in images]
    files += [image.path for image in images if image.path]
    if out:
        _check_not_an_image(out)
        maps = [
            *("labels.tif", "labels.png", "confidence.tif", "confidence.png"),
            *["normals.tif", "normals.png", "height.tif"] * bool(model.header.with_normals),
        ]
        names = [
            prefix + name for prefix in numbered_prefixes([image.name for image in images]) for name in maps
        ]
        check_folder(out, KIND, [*names, "classes.csv", "summary.json"], files)
    result = MuellerClassification(
        model, tuple(map(_apply, [model] * len(images), images, channels)), tuple(files)
    )
    if out:
        result.save(out)
    return result


CLASSIFY = Analysis(
    _WithModel,
    classify_mueller,
    ("class", "unknown_share", "confidence"),
    "Mueller images",
    takes_several=True,
    must_write=False,
    check=lambda options: MuellerModel.load(options.model),
)
