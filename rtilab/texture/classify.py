"""Label the textures in single photographs."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike, check_output_folder, filling, write_csv, write_json
from rtilab.core.progress import track
from rtilab.core.threads import thread_map
from rtilab.core.version import VERSION
from rtilab.learning.label_maps import OVERLAY_SIDE, PALETTE, paint_classes, write_map
from rtilab.learning.outputs import prefixes, under_any_prefix
from rtilab.stack.encoding import Encoding, named_encoding
from rtilab.stack.images import inspect_image, read_image, write_png
from rtilab.stack.pictures import brightened, factor_for_side
from rtilab.texture.classifier import Classifier
from rtilab.texture.gabor import CELL, is_blank, texture_features
from rtilab.texture.labels import pixel_labels
from rtilab.texture.model import TextureModel, load_texture_model
from rtilab.texture.options import LEAST_SIDE, ClassifyOptions
from rtilab.texture.samples import shrunk_light

_FILES = under_any_prefix("labels.tif", "overlay.png")


@dataclass(frozen=True, eq=False)
class TextureMap:
    """The textures in one photograph."""

    path: Path
    classes: tuple[str, ...]
    shape: tuple[int, int]
    encoding: Encoding
    votes: Array
    """(1 + classes) × rows × columns of cells, from 0 to 255. The first layer marks blank cells."""
    cell: int
    tilt: float
    slant: float
    tilt_estimated: bool

    @property
    def labels(self) -> Array:
        """uint8 at the photograph's size: 1 for the first class, and 0 where there is no texture."""
        return pixel_labels(self.votes, self.cell, self.shape)

    @cached_property
    def shares(self) -> dict[str, float]:
        """Each class's part of the photograph."""
        counts = np.bincount(self.votes.argmax(axis=0).ravel(), minlength=len(self.votes))
        return dict(zip(self.classes, (counts[1:] / counts.sum()).round(6).tolist(), strict=True))

    def row(self) -> dict[str, object]:
        """The class that covers most, and the light."""
        name = max(self.shares, key=self.shares.__getitem__)
        light = {
            "tilt": self.tilt,
            "slant": self.slant,
            "tilt_from": "estimate" if self.tilt_estimated else "given",
        }
        return {"input": str(self.path), "class": name, "share": self.shares[name], **light}

    def write(self, folder: Path, prefix: str, stored: Array) -> None:
        labels, factor = self.labels, factor_for_side(self.shape, OVERLAY_SIDE)

        def write_overlay() -> None:
            picture = brightened(self.encoding.to_linear(stored[::factor, ::factor]))
            colours = PALETTE[: len(self.classes)]
            write_png(
                folder / f"{prefix}overlay.png", paint_classes(picture, labels[::factor, ::factor], colours)
            )

        jobs: list[Callable[[], None]] = [
            write_overlay,
            lambda: write_map(folder / f"{prefix}labels.tif", labels),
        ]
        thread_map(lambda job: job(), jobs)


@dataclass(frozen=True, eq=False)
class TextureClassification:
    model: TextureModel
    options: ClassifyOptions
    results: list[TextureMap]

    def class_rows(self) -> list[dict[str, object]]:
        return [
            {"input": str(each.path), "label": label, "name": name, "share": share, "display_colour": colour}
            for each in self.results
            for label, ((name, share), colour) in enumerate(
                zip(each.shares.items(), PALETTE, strict=False), 1
            )
        ]

    def summary(self) -> dict[str, object]:
        return {
            "format": 1,
            "rtilab": VERSION,
            "options": self.options.model_dump(mode="json"),
            "model": self.model.summary(),
            "classes": list(self.model.classes),
            "results": [
                {**each.row(), "encoding": each.encoding.name, "shares": each.shares} for each in self.results
            ],
        }


def classify_texture(
    inputs: PathLike | Iterable[PathLike],
    model: PathLike | TextureModel,
    out: PathLike | None = None,
    *,
    tilt: float | str | None = None,
    slant: float | str | None = None,
    rotation: float | str | None = None,
    encoding: str | None = None,
    seed: int | None = None,
) -> TextureClassification:
    """Label each photograph, and write the maps to the folder `out` if given.

    The light's `tilt` and `slant` are estimated unless given.
    `rotation` is how far the samples are turned anticlockwise since training, if that is known.
    """
    angles = {"tilt": tilt, "slant": slant, "rotation": rotation}
    options = validated(ClassifyOptions, {**angles, "encoding": encoding, "seed": seed})
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))
    if not paths:
        raise RtilabError("give at least one photograph")
    if out is not None:
        check_output_folder(out)
    trained = model if isinstance(model, TextureModel) else load_texture_model(model)
    encodings = [_checked_encoding(path, trained, options) for path in paths]
    result = TextureClassification(trained, options, [])
    classifier, named = Classifier(trained, options.rotation), prefixes(paths)
    with ExitStack() as closing:
        scratch = None if out is None else closing.enter_context(filling(Path(out), _FILES))
        for index, path in enumerate(track(paths, "Classifying", len(paths))):
            stored = read_image(path, grey=True)
            result.results.append(found := _label(path, stored, encodings[index], result, classifier))
            if scratch:
                found.write(scratch, named[index], stored)
        if scratch:
            write_csv(scratch / "classes.csv", result.class_rows())
            write_json(scratch / "summary.json", result.summary())
    return result


def _checked_encoding(path: Path, model: TextureModel, options: ClassifyOptions) -> Encoding:
    if path.is_dir():
        raise RtilabError(f"{path} is a folder; give the photographs themselves")
    info = inspect_image(path)
    if min(info.width, info.height) < (least := LEAST_SIDE // 2 * model.header.shrink):
        raise RtilabError(f"{path} is {info.width} × {info.height}; this model needs {least} pixels a side")
    return named_encoding(options.encoding) if options.encoding else info.encoding


def _label(
    path: Path, stored: Array, encoding: Encoding, result: TextureClassification, classifier: Classifier
) -> TextureMap:
    model, options, factor = result.model, result.options, result.model.header.shrink
    if factor == 1:
        features = texture_features(stored, to_linear=encoding.to_linear)
    else:
        features = texture_features(shrunk_light(stored, encoding, factor))
    if (blank := is_blank(features)).all():
        raise RtilabError(f"{path} is blank: it shows no texture")
    tilt, slant = classifier.find_light(features, options.tilt, options.slant)
    votes = classifier.under(tilt, slant).votes(features) * ~blank
    layers = (255 * np.concatenate([blank[None], votes]) + 0.5).astype(np.uint8)
    return TextureMap(
        path,
        model.classes,
        stored.shape,
        encoding,
        layers,
        CELL * factor,
        tilt % 360,
        slant,
        options.tilt is None,
    )
