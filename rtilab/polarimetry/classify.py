"""Apply a model: maps of materials, normals and heights."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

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
from rtilab.polarimetry.features import SUBSETS
from rtilab.polarimetry.image import MuellerImage
from rtilab.polarimetry.model import MuellerModel, has_colour
from rtilab.polarimetry.reading import read_mueller

Input = PathLike | MuellerImage
KIND = "mueller classify"


class _WithModel(Document):
    model: Annotated[Path, Flag("FILE", "A file written by 'train'.")]


@dataclass(frozen=True, eq=False)
class MuellerMaps:
    input: str
    classes: tuple[str, ...]
    labels: Array
    """H × W: 0 where nothing was measured, else 1 for the first of `classes`, and so on."""
    normals: Array | None
    """H × W × 3; zero on materials whose normals the model did not learn, and None if that is all of them."""

    @cached_property
    def heights(self) -> Array | None:
        """In pixels, towards the camera; NaN where there is no normal."""
        from rtilab.shape.integrate import integrate

        return integrate(self.normals) if self.normals is not None and self.normals.any() else None

    def rows(self) -> list[dict[str, Any]]:
        counts = np.bincount(self.labels.ravel(), minlength=len(self.classes) + 1)[1:]
        return [
            {"label": label, "class": name, "pixels": int(count), "share": float(count / counts.sum())}
            for label, (name, count) in enumerate(zip(self.classes, counts, strict=True), 1)
        ]

    def summary(self) -> dict[str, Any]:
        most = max(rows := self.rows(), key=lambda row: row["pixels"])
        return {"input": self.input, "class": most["class"], "share": most["share"], "classes": rows}

    def write(self, folder: Path, prefix: str) -> None:
        import tifffile

        from rtilab.learning.label_maps import write_map
        from rtilab.polarimetry.pictures import label_picture, write_normal_picture
        from rtilab.stack.images import write_png

        write_map(folder / f"{prefix}labels.tif", self.labels)
        write_png(folder / f"{prefix}labels.png", label_picture(self.labels))
        if self.normals is not None and self.heights is not None:
            tifffile.imwrite(folder / f"{prefix}normals.tif", self.normals, photometric="rgb")
            write_normal_picture(folder / f"{prefix}normals.png", self.normals)
            tifffile.imwrite(folder / f"{prefix}height.tif", self.heights)


@dataclass(frozen=True, eq=False)
class MuellerClassification(Result):
    model: MuellerModel
    maps: tuple[MuellerMaps, ...]
    inputs: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()

    def rows(self) -> list[dict[str, Any]]:
        summaries = [each.summary() for each in self.maps]
        return [{key: each[key] for key in ("input", "class", "share")} for each in summaries]

    def figures(self) -> dict[str, Any]:
        return {key: value for key, value in self.rows()[0].items() if key != "input"}

    def class_rows(self) -> list[dict[str, Any]]:
        from rtilab.learning.label_maps import PALETTE

        return [
            {"input": maps.input, "label": row["label"], "name": row["class"]}
            | {"share": row["share"], "display_colour": colour}
            for maps in self.maps
            for row, colour in zip(maps.rows(), PALETTE, strict=False)
        ]

    def picture(self) -> Array:
        """The classes of the first image."""
        from rtilab.polarimetry.pictures import label_picture

        return label_picture(self.maps[0].labels)

    def summary(self) -> dict[str, Any]:
        model = self.model.summary()
        results = [each.summary() for each in self.maps]
        return {
            "format": 1,
            "rtilab": VERSION,
            "options": model.pop("options"),
            "model": model,
            "results": results,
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
    labels = np.zeros(shape, np.uint8)
    normals = np.zeros((*shape, 3), np.float32) if header.with_normals else None
    has_shape = np.isin(header.classes, header.with_normals)

    def predict(rows: slice) -> bool:
        usable, matrices = image.pixels(rows, channels, SUBSETS[header.elements].elements)
        found = model.predict(matrices)
        labels[rows][usable] = found.labels + 1
        if normals is not None:
            normals[rows][usable] = found.normals * has_shape[found.labels, None]
        return has_colour(matrices[::16])

    coloured = thread_map(predict, row_bands(shape[0], shape[1], 1 << 14), "Classifying")
    if not labels.any():
        raise RtilabError(f"{image.name} has no pixel that is lit and physical at every wavelength")
    if header.uses_colour and not any(coloured):
        raise RtilabError(
            f"{image.name} has each matrix divided by its first element, but the model learnt undivided ones"
        )
    return MuellerMaps(image.name, header.classes, labels, normals)


def classify_mueller(
    inputs: Input | Iterable[Input], model: PathLike | MuellerModel, out: PathLike | None = None
) -> MuellerClassification:
    """Give every pixel a material and a normal. Refuses images whose geometry is not the model's."""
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
            "labels.tif",
            "labels.png",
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
    ("class",),
    "Mueller images",
    takes_several=True,
    must_write=False,
    check=lambda options: MuellerModel.load(options.model),
)
