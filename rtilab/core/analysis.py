"""What every analysis is: an options model, a function and a result. `rtilab.registry` lists them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from rtilab.core.arrays import Array
from rtilab.core.documents import Document
from rtilab.core.files import PathLike

Takes = Literal[
    "stacks", "visits", "label maps", "capture folders", "height maps", "photographs", "Mueller images"
]
NOTEBOOK_SIDE = 1024


@dataclass(frozen=True)
class Flag:
    """In a field's `Annotated`, makes it an option of the command line and of a batch."""

    metavar: str
    """Empty for a switch. FILE names an input, on whose contents the result depends."""
    help: str
    repeats: bool = False
    is_for_one_item: bool = False
    """Whether it makes no sense for many items at once."""


def flags_of(options: type[Document]) -> Iterator[tuple[str, Flag]]:
    for name, field in options.model_fields.items():
        yield from ((name, each) for each in field.metadata if isinstance(each, Flag))


def input_files(options: Document) -> list[Path]:
    values = (getattr(options, name) for name, flag in flags_of(type(options)) if flag.metavar == "FILE")
    paths = (each for value in values for each in (value if isinstance(value, tuple) else [value]))
    return [each for each in paths if isinstance(each, Path)]


class Result(ABC):
    """What an analysis returns. A notebook shows its picture."""

    if TYPE_CHECKING:

        @property
        def notes(self) -> Sequence[str]:
            """What the user should know about how it was made."""

    @abstractmethod
    def summary(self) -> Mapping[str, Any]:
        """The figures, the options and the input's record, as plain data."""

    @abstractmethod
    def picture(self) -> Array:
        """An 8-bit sRGB picture to look at."""

    @abstractmethod
    def save(self, out: PathLike, /) -> None:
        """Write the result's files. If that fails, an earlier result there stays whole."""

    @abstractmethod
    def figures(self) -> Mapping[str, Any]:
        """Its row in a batch's table."""

    def heading(self) -> str:
        """A line for the command to print above its table."""
        return ""

    def rows(self) -> Sequence[Mapping[str, Any]]:
        """The table that the command prints."""
        return []

    def class_rows(self) -> Sequence[Mapping[str, Any]]:
        """For a map of classes: each one's `name`, `share`, `display_colour` and, if known, `area_mm2`."""
        return []

    def _repr_png_(self) -> bytes:
        import imagecodecs

        picture = self.picture()
        step = -(-max(picture.shape[:2]) // NOTEBOOK_SIDE)
        return bytes(imagecodecs.png_encode(picture[::step, ::step].copy()))


@dataclass(frozen=True)
class Analysis:
    options: type[Document]
    run: Callable[..., Result]
    """The public function, called as `run(source, out=out, **options)`."""
    headline: tuple[str, ...]
    """The figures that a batch's index page shows, each with its unit after a space."""
    takes: Takes = "stacks"
    takes_several: bool = False
    writes: Literal["DIR", "FILE", "OUT"] | None = "DIR"
    """OUT is a folder or a file, as the options decide."""
    must_write: bool = True
    name_in_batch: Callable[[Any], str] = lambda _: ""
    """From the options: what to write within an item's folder. Empty for the folder itself."""
    check: Callable[[Any], object] = lambda _: None
    """From the options: refuses what would fail every item alike, such as a damaged model."""
    also_reads: Callable[[Path], list[Path]] = lambda _: []
    """From an item: the files that its result depends on, besides its own."""
    always_runs: bool = False
    """Whether a batch repeats it even if no file has changed."""
