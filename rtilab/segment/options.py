"""The operator's choices, as given on the command line or kept in analysis.yaml."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rtilab.core.analysis import Flag, input_files
from rtilab.core.documents import FormatOne, one_of, read_document, validated, write_document
from rtilab.core.files import replacing, write_durably
from rtilab.core.outputs import RESULTS as RESULTS
from rtilab.stack.options import ImageSource, MaskOptions
from rtilab.stack.region import ArrayImage

ANALYSIS = "analysis.yaml"
MAX_CLASSES = 32
METHODS = ("materials", "som", "kmeans-std")


def _listed(given: Any) -> Any:
    return given.split(",") if isinstance(given, str) else given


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
        Literal["material", "finish"],
        one_of("material", "finish"),
        Flag("WHAT", "material (default), or finish: gloss alone."),
    ] = "material"
    model: Annotated[Path | None, Flag("FILE", "Apply the classes of a saved model.")] = None
    teach: Annotated[
        ImageSource | None, Flag("FILE", "Learn the classes from an image with some of each painted.")
    ] = None
    names: Annotated[
        tuple[str, ...], BeforeValidator(_listed), Flag("A,B,...", "Name the classes; equal names merge.")
    ] = ()
    seed: Annotated[int, Flag("N", "Seed of the random choices.")] = Field(0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if self.method != "materials" and (self.model or self.teach or self.by != "material"):
            raise ValueError("by, model and teach work only with the materials method")
        if sum(map(bool, (self.model, self.teach, self.classes))) > 1:
            raise ValueError("give only one of model, teach and classes: each of them decides the classes")
        return self

    def changed(self, **changes: Any) -> "Options":
        return validated(Options, dict(self) | changes)

    def overridden(self, **changes: Any) -> "Options":
        """Like `changed`, but choices that the changes contradict or outdate are dropped."""
        dropped: dict[str, Any] = {}
        if any(changes.get(key) for key in ("model", "teach", "classes")):
            dropped |= {"model": None, "teach": None, "classes": None}
        if str(changes.get("method", "materials")).lower() != "materials":
            dropped |= {"model": None, "teach": None, "by": "material"}
        fresh = self.changed(**dropped | changes)
        same_classes = fresh.changed(names=()) == self.changed(names=())
        return fresh if same_classes or "names" in changes else fresh.changed(names=())

    def for_stack(self, folder: Path | None) -> "Options":
        """The choices that were given here, over those stored in a capture's `folder`."""
        given = {name: getattr(self, name) for name in self.model_fields_set & Options.model_fields.keys()}
        return stored_options(folder).overridden(**given) if folder else Options().changed(**given)


def stored_options(folder: Path) -> Options:
    """A capture folder's choices. Files named in them are relative to the folder."""
    if not (folder / ANALYSIS).exists():
        return Options()
    options = read_document(Options, folder / ANALYSIS)
    return options.changed(**{key: folder / path for key, path in options if isinstance(path, Path)})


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
            with replacing(folder / name) as scratch:
                values = path.values
                tifffile.imwrite(scratch, values if values.dtype.kind in "uf" else values.astype("u2"))
    write_document(folder / ANALYSIS, options.changed(**copies))
