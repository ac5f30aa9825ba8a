"""Label the textures in single photographs."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from rtilab.core.analysis import Analysis, Flag, Result
from rtilab.core.arrays import Array
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike, write_csv, write_json
from rtilab.core.outputs import check_folder, filling
from rtilab.core.progress import track
from rtilab.core.text import numbered_prefixes
from rtilab.core.threads import together
from rtilab.core.version import VERSION
from rtilab.learning.label_maps import OVERLAY_SIDE, PALETTE, paint_classes, write_map
from rtilab.stack.encoding import Encoding, named_encoding
from rtilab.stack.flat_field import linear_light
from rtilab.stack.images import inspect_image, read_image, write_png
from rtilab.stack.pictures import brightened, factor_for_side
from rtilab.texture.classifier import Classifier
from rtilab.texture.gabor import CELL, is_blank, texture_features
from rtilab.texture.labels import pixel_labels
from rtilab.texture.model import TextureModel, load_texture_model
from rtilab.texture.options import LEAST_SIDE, ClassifyOptions

KIND = "texture classify"


class _WithModel(ClassifyOptions):
    model: Annotated[Path, Flag("FILE", "A file written by 'train'.")]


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

    def overlay(self, stored: Array, labels: Array) -> Array:
        step = factor_for_side(self.shape, OVERLAY_SIDE)
        picture = brightened(self.encoding.to_linear(stored[::step, ::step]))
        return paint_classes(picture, labels[::step, ::step], PALETTE[: len(self.classes)])

    def write(self, folder: Path, prefix: str, stored: Array) -> None:
        labels = self.labels
        jobs: list[Callable[[], None]] = [
            lambda: write_png(folder / f"{prefix}overlay.png", self.overlay(stored, labels)),
            lambda: write_map(folder / f"{prefix}labels.tif", labels),
        ]
        together(*jobs)


@dataclass(frozen=True, eq=False)
class TextureClassification(Result):
    """What `classify_texture` found: one entry of `results` for each photograph."""

    model: TextureModel
    options: ClassifyOptions
    results: list[TextureMap]
    inputs: list[Path]
    notes: tuple[str, ...] = ()

    def rows(self) -> list[dict[str, object]]:
        return [each.row() for each in self.results]

    def figures(self) -> dict[str, object]:
        return {key: value for key, value in self.results[0].row().items() if key != "input"}

    def picture(self) -> Array:
        """The classes over the first photograph."""
        first = self.results[0]
        return first.overlay(read_image(first.path, grey=True), first.labels)

    def save(self, out: PathLike) -> None:
        with filling(out, KIND, self.inputs) as folder:
            prefixes = numbered_prefixes([each.path for each in self.results])
            for each, prefix in zip(self.results, prefixes, strict=True):
                each.write(folder, prefix, read_image(each.path, grey=True))
            self.write_tables(folder)

    def write_tables(self, folder: Path) -> None:
        write_csv(folder / "classes.csv", self.class_rows())
        write_json(folder / "summary.json", self.summary())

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
    **choices: Any,
) -> TextureClassification:
    """Label the textures in photographs that each have one light.

    Parameters
    ----------
    inputs : path, or several
        The photographs.
    model : path or TextureModel
        From `train_texture`.
    out : path, optional
        The folder to write.
    tilt : float, optional
        Where the light is, in degrees: 0 at the right of the picture, 90 at the top. By default it is
        estimated.
    slant : float, optional
        The light's angle from the camera's axis, in degrees. By default it is estimated.
    rotation : float, optional
        Degrees that the samples are turned anticlockwise since training. By default any.
    encoding : str, optional
        "srgb", "linear" or a gamma such as "2.2", in place of what the files say.

    Returns
    -------
    TextureClassification
        `results` has, for each photograph, (H, W) `labels` and the classes' `shares`.
    """
    options = validated(ClassifyOptions, choices)
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))
    if not paths:
        raise RtilabError("give at least one photograph")
    named, files = (
        numbered_prefixes(paths),
        paths if isinstance(model, TextureModel) else [*paths, Path(model)],
    )
    if out is not None:
        maps = [prefix + name for prefix in named for name in ("labels.tif", "overlay.png")]
        check_folder(out, KIND, [*maps, "classes.csv", "summary.json"], files)
    trained = model if isinstance(model, TextureModel) else load_texture_model(model)
    encodings = [_checked_encoding(path, trained, options) for path in paths]
    result = TextureClassification(trained, options, [], files)
    classifier = Classifier(trained, options.rotation)
    with ExitStack() as closing:
        scratch = None if out is None else closing.enter_context(filling(out, KIND, files))
        for index, path in enumerate(track(paths, "Classifying", len(paths))):
            stored = read_image(path, grey=True)
            result.results.append(found := _label(path, stored, encodings[index], result, classifier))
            if scratch:
                found.write(scratch, named[index], stored)
        if scratch:
            result.write_tables(scratch)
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
        features = texture_features(linear_light(stored, encoding, factor))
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


CLASSIFY = Analysis(
    _WithModel,
    classify_texture,
    ("class", "tilt (°)", "slant (°)"),
    "photographs",
    takes_several=True,
    must_write=False,
    check=lambda options: load_texture_model(options.model),
)
