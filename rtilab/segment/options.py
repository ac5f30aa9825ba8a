"""The operator's choices, as given on the command line or kept in analysis.yaml."""

import io
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rtilab.core.analysis import Flag, input_files
from rtilab.core.arrays import Array
from rtilab.core.documents import Document, FormatOne, one_of, read_document, validated, write_document
from rtilab.core.files import write_durably
from rtilab.stack.options import ImageSource, MaskOptions
from rtilab.stack.region import ArrayImage, Region
from rtilab.stack.stack import Stack

ANALYSIS = "analysis.yaml"
MAX_CLASSES, MAX_ANCHORS = 32, 64
TARGETS = "spheres", "chart"
By = Literal["material", "colour", "finish"]
METHODS = ("materials", "som", "kmeans-std")


def _listed(given: Any) -> Any:
    return given.split(",") if isinstance(given, str) else [given] if isinstance(given, int) else given


def _one_or_several(given: Any) -> Any:
    return [given] if isinstance(given, str | int) else given


def _in_any_spelling(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(plain if (plain := word.strip().casefold()) in TARGETS else word for word in words)


Colour = Annotated[str, Field(pattern="^#[0-9a-f]{6}$")]
Place = tuple[Annotated[int, Field(ge=0, lt=2**24)], Annotated[int, Field(ge=0, lt=2**24)]]
"""x and y in the frame."""
Words = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Anchor(Document):
    """What is known of one class, and places where it lay."""

    name: str = ""
    colour: Colour
    aside: bool | None = None
    """None leaves it to the method."""
    share: float = Field(0, ge=0, le=1)
    at: tuple[Place, ...] = Field((), max_length=100)


class Options(MaskOptions):
    format: FormatOne = 1
    method: Annotated[
        Literal["materials", "som", "kmeans-std"],
        one_of(*METHODS),
        Flag("NAME", "materials (default), som or kmeans-std."),
    ] = "materials"
    classes: Annotated[int | None, Flag("N", "How many classes; found if left out.")] = Field(
        None, ge=1, le=MAX_CLASSES
    )
    by: Annotated[
        By,
        one_of("material", "colour", "finish"),
        Flag("WHAT", "material (default), colour alone, or finish: gloss alone."),
    ] = "material"
    model: Annotated[Path | None, Flag("FILE", "Apply the classes of a saved model.")] = None
    teach: Annotated[
        ImageSource | None, Flag("FILE", "Learn the classes from an image with some of each painted.")
    ] = None
    names: Annotated[Words, Flag("A,B,...", "Name the classes; equal names merge.")] = ()
    split: Annotated[
        tuple[Annotated[int, Field(ge=1)] | Place, ...],
        BeforeValidator(_listed),
        Flag("CLASS,...", "Split the classes with these numbers; each new class comes last."),
    ] = Field((), max_length=MAX_CLASSES)
    merge: Annotated[
        tuple[Words, ...],
        BeforeValidator(_one_or_several),
        Flag("A,B,...", "Make one class of these numbers or names; may be repeated.", repeats=True),
    ] = ()
    aside: Annotated[Words, Flag("A,B,...", "Keep these classes out of the shares.")] = ()
    keep: Annotated[
        Words,
        AfterValidator(_in_any_spelling),
        Flag("A,B,...", "Count what would be set aside: backdrop, spheres, chart or a class."),
    ] = ()
    anchors: tuple[Anchor, ...] = Field((), max_length=MAX_ANCHORS)
    seed: Annotated[int, Flag("N", "Seed of the paper's methods; materials draws nothing at random.")] = (
        Field(0, ge=0, lt=2**32)
    )

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if self.method != "materials" and (self.model or self.teach or self.split or self.by != "material"):
            raise ValueError("`by`, `model`, `teach` and `split` work only with the materials method")
        if (self.model or self.teach) and (self.classes or self.split):
            raise ValueError(
                "give only one of `model` or `teach`, and `classes` or `split`: each decides the classes"
            )
        return self

    def changed(self, **changes: Any) -> "Options":
        return validated(Options, dict(self) | changes)

    def overridden(self, **changes: Any) -> "Options":
        """Like `changed`, but choices that the changes contradict or outdate are dropped."""
        dropped: dict[str, Any] = {}
        if any(changes.get(key) for key in ("model", "teach", "classes")):
            dropped |= {"model": None, "teach": None, "classes": None, "split": ()}
        if str(changes.get("method", "materials")).lower() != "materials":
            dropped |= {"model": None, "teach": None, "by": "material", "split": ()}
        if changes.get("model"):
            dropped["anchors"] = ()
        elif changes.get("names") and not self.teach:
            dropped["anchors"] = [anchor.model_copy(update={"name": ""}) for anchor in self.anchors]
        fresh = self.changed(**dropped | changes)
        if fresh.deciding() == self.deciding() or (self.teach and fresh.teach):
            return fresh
        # Numbers stand for other classes now.
        return fresh.changed(**{key: () for key in ("names", "merge", "aside") if key not in changes})

    def deciding(self) -> "Options":
        """Without the choices that only name, merge or set aside classes."""
        targets = tuple(each for each in self.keep if each in TARGETS)
        return self.changed(names=(), merge=(), aside=(), keep=targets, anchors=())

    def for_another_object(self) -> "Options":
        """Without the choices that are tied to places on this one."""
        return self.changed(anchors=(), split=[each for each in self.split if isinstance(each, int)])

    def split_places(self, region: Region) -> list[Array]:
        """For each class to split: its number, or the row and column of a place in the region."""
        return [
            np.array(at if isinstance(at, int) else (at[1] - region.y, at[0] - region.x)) for at in self.split
        ]

    def for_stack(self, stack: Stack, analysis: Path | None = None) -> "Options":
        """The choices that were given here, over those that are stored."""
        from rtilab.segment.anchors import with_earlier_classes

        given = {name: getattr(self, name) for name in self.model_fields_set & Options.model_fields.keys()}
        if analysis:
            return _read_options(analysis).overridden(**given)
        if not stack.is_capture:
            return Options().changed(**given)
        return with_earlier_classes(stored_options(stack.path), stack.path).overridden(**given)


AnalysisFile = Annotated[
    Path | None, Flag("FILE", "Start from the choices in this analysis.yaml.", is_for_one_item=True)
]


def stored_options(folder: Path) -> Options:
    """A capture folder's choices. Files named in them are relative to the folder."""
    return _read_options(folder / ANALYSIS) if (folder / ANALYSIS).exists() else Options()


def _read_options(file: Path) -> Options:
    options = read_document(Options, file)
    return options.changed(**{key: file.parent / path for key, path in options if isinstance(path, Path)})


def stored_files(folder: Path) -> list[Path]:
    """A capture's analysis.yaml and the files named there."""
    if not (folder / ANALYSIS).is_file():
        return []
    # A missing one is for the analysis to report: an option may have overridden it.
    return [folder / ANALYSIS, *filter(Path.is_file, input_files(stored_options(folder)))]


def store_options(folder: Path, options: Options) -> None:
    """Files that the choices name are copied in, so that the folder stands alone."""
    copies = {}
    for key, path in options:
        if isinstance(path, Path):
            copies[key] = name = f"analysis-{key}{path.suffix}"
            if path.resolve() != (folder / name).resolve():
                write_durably(folder / name, path.read_bytes())
        elif isinstance(path, ArrayImage):
            import tifffile

            copies[key] = name = f"analysis-{key}.tif"
            values, packed = path.values, io.BytesIO()
            values = values if values.dtype.kind in "uf" else values.astype("u2")
            tifffile.imwrite(packed, values, compression="zlib", compressionargs={"level": 1})
            write_durably(folder / name, packed.getvalue())
    write_document(folder / ANALYSIS, options.changed(**copies))
