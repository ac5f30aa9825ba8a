"""Labelled pixels, from a folder with a subfolder or a .pbsdf table for each material."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, some
from rtilab.core.files import PathLike
from rtilab.core.progress import track
from rtilab.core.threads import row_bands
from rtilab.learning.datasets import MAX_CLASSES, class_folders, files_ending, visible_entries
from rtilab.learning.splits import checkerboard
from rtilab.polarimetry.features import SUBSETS
from rtilab.polarimetry.image import ANGLE_TOLERANCE, Geometry, MuellerImage
from rtilab.polarimetry.pbsdf import PAPERS_PHASE_ANGLE
from rtilab.polarimetry.reading import TABLE_SUFFIX, description_in, read_mueller

BLOCK = 8
PIXELS_PER_MATERIAL = 20_000
_tables = files_ending(TABLE_SUFFIX)


@dataclass(frozen=True, eq=False)
class Samples:
    geometry: Geometry
    classes: tuple[str, ...]
    matrices: Array
    """N × wavelengths × 16."""
    labels: Array
    normals: Array
    """Unit vectors, or zero where the truth is not known."""
    on_odd_block: Array
    in_top_half: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Array) -> Self:
        arrays = {name: value[chosen] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]

    @property
    def has_normal(self) -> Array:
        return np.asarray(self.normals.any(1))

    def at_most(self, count: int | None, seed: int) -> Self:
        if count is None or len(self) <= count:
            return self
        return self[np.sort(np.random.default_rng(seed).choice(len(self), count, replace=False))]

    def at_wavelength(self, channel: int) -> Self:
        one = self.geometry.model_copy(update={"wavelengths_nm": self.geometry.wavelengths_nm[channel:][:1]})
        return replace(self, geometry=one, matrices=self.matrices[:, [channel]])


def _is_image(folder: Path) -> bool:
    return folder.is_dir() and bool(description_in(folder) or (folder / "capture.yaml").is_file())


class Materials:
    """Each material's images. Tables are rendered when they are asked for."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = root = Path(folder)
        self.sources: dict[str, list[Path | MuellerImage]] = {}
        if root.is_dir() and _is_image(root):
            raise RtilabError(f"{root} is one image; give a folder with a subfolder for each material")
        tables = _tables(root) if root.is_dir() else []
        for name, path in class_folders(root, least=0 if tables else 1).items():
            images = [path] if _is_image(path) else list(filter(_is_image, visible_entries(path)))
            self.sources[name] = [*map(read_mueller, images), *_tables(path)]
            if not self.sources[name]:
                raise RtilabError(f"{path} holds no mueller.yaml, capture or .pbsdf table")
        for table in tables:
            self.sources.setdefault(table.stem, []).append(table)
        if len(self.sources) >= MAX_CLASSES:
            raise RtilabError(f"{root} has {len(self.sources)} materials; the limit is {MAX_CLASSES - 1}")

    def stored_angles(self) -> list[float]:
        """The phase angles of the images that are not tables, the commonest first."""
        stored = (each for found in self.sources.values() for each in found if isinstance(each, MuellerImage))
        return [angle for angle, _ in Counter(each.description.phase_angle for each in stored).most_common()]

    def lacking(self, angle: float) -> list[str]:
        return [name for name in self.sources if not self._near(name, angle)]

    def _near(self, name: str, angle: float) -> list[Path | MuellerImage]:
        return [
            each
            for each in self.sources[name]
            if isinstance(each, Path) or abs(each.description.phase_angle - angle) <= ANGLE_TOLERANCE
        ]

    def usual_angle(self) -> float:
        """Of those that every material has, the nearest to the paper's."""
        stored = self.stored_angles() or [PAPERS_PHASE_ANGLE]
        shared = [angle for angle in stored if not self.lacking(angle)] or stored[:1]
        return min(shared, key=lambda angle: abs(angle - PAPERS_PHASE_ANGLE))

    def images(self, angle: float) -> dict[str, list[MuellerImage]]:
        if lacking := self.lacking(angle):
            raise RtilabError(f"{self.folder}: no image at a phase angle of {angle:g}° for {some(lacking)}")
        return {
            name: [read_mueller(each, phase_angle=angle) for each in self._near(name, angle)]
            for name in self.sources
        }


def usable_pixels(image: MuellerImage, channels: list[int], elements: tuple[int, ...]) -> Array:
    bands = row_bands(len(image.matrices), image.matrices.shape[1], 1 << 15)
    return np.concatenate([image.pixels(rows, channels, elements)[0] for rows in bands])


def gather(
    images: dict[str, list[MuellerImage]],
    seed: int,
    elements: tuple[int, ...] = SUBSETS["full"].elements,
    wavelengths: tuple[float, ...] | None = None,
    regions: dict[tuple[str, tuple[int, ...]], Array] | None = None,
) -> Samples:
    """The usable pixels, of large images a random share. `regions` limit them, by material and shape."""
    first = next(iter(images.values()))[0]
    geometry = Geometry(**{key: getattr(first.description, key) for key in Geometry.model_fields})
    geometry = geometry.model_copy(update={"wavelengths_nm": wavelengths or geometry.wavelengths_nm})
    owner = "the choice" if wavelengths else first.name
    rng, parts = np.random.default_rng(seed), []
    for label, (name, found) in enumerate(track(images.items(), "Reading", len(images))):
        for image in found:
            channels = geometry.channels_in(image.description, image.name, owner)
            usable = usable_pixels(image, channels, elements)
            usable &= (regions or {}).get((name, usable.shape), True)
            places = np.flatnonzero(usable)
            if not len(places):
                raise RtilabError(f"{image.name} has no pixel that is lit and physical at every wavelength")
            if len(places) > (share := max(PIXELS_PER_MATERIAL // len(found), 1)):
                places = np.sort(rng.choice(places, share, replace=False))
            rows, columns = at = np.unravel_index(places, usable.shape)
            matrices = image.matrices[at][:, channels].astype(np.float32).reshape(len(rows), -1, 16)
            normals = np.zeros((len(rows), 3)) if image.normals is None else image.normals[at]
            odd, top = checkerboard(usable.shape, BLOCK)[rows, columns], rows < (rows[0] + rows[-1]) / 2
            parts.append((matrices, np.full(len(rows), label), unit(normals), odd, top))
    return Samples(geometry, tuple(images), *map(np.concatenate, zip(*parts, strict=True)))


def unit(vectors: Array) -> Array:
    """Rows that are zero or not finite become zero."""
    vectors = vectors.astype(np.float32, copy=False)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    known = (lengths > 0) & (lengths < np.inf)
    return np.asarray(np.divide(vectors, lengths, out=np.zeros(vectors.shape, np.float32), where=known))
