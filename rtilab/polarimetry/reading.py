"""Open whatever a user calls a Mueller image."""

import math
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.documents import read_document
from rtilab.core.errors import RtilabError, some
from rtilab.core.files import PathLike
from rtilab.learning.datasets import visible_entries
from rtilab.learning.parsing import parsing
from rtilab.polarimetry.image import DESCRIPTION, Description, MuellerImage
from rtilab.polarimetry.instrument import listed

TABLE_SUFFIX = ".pbsdf"
ARRAY_SUFFIXES = (".npy", ".tif", ".tiff")
MAX_TIFF_BYTES = 8 << 30


def read_mueller(
    source: PathLike | MuellerImage, *, phase_angle: float | None = None, size: int | None = None
) -> MuellerImage:
    """Open a Mueller image, or render a KAIST table as a sphere.

    Parameters
    ----------
    source : path or MuellerImage
        A .npy or TIFF file with a mueller.yaml beside it, its folder, a reduced capture or a .pbsdf table.
    phase_angle : float, optional
        Degrees between the light and the camera. A .pbsdf table is rendered at it; 40 by default.
    size : int, optional
        The diameter of a table's sphere, in pixels.

    Returns
    -------
    MuellerImage
        `matrices` is (H, W, wavelengths, 4, 4).
    """
    if isinstance(source, MuellerImage):
        return source
    path = Path(source)
    if not path.exists():
        raise RtilabError(f"{path} does not exist")
    if path.suffix.lower() == TABLE_SUFFIX and path.is_file():
        from rtilab.polarimetry.pbsdf import render_table

        return render_table(path, phase_angle, size)
    if (path / "capture.yaml").is_file():
        if not (path / "results" / DESCRIPTION).is_file():
            raise RtilabError(f"{path} has no Mueller image in results/: run 'rtilab mueller reduce' on it")
        folder = path / "results"
    else:
        folder = path if path.is_dir() else path.parent
    if not (described := description_in(folder)):
        raise RtilabError(f"{folder} has no {DESCRIPTION} to give wavelengths_nm, phase_angle and stokes_x")
    description = read_document(Description, described)
    file = path if path.is_file() else _only_array(folder)
    matrices = _as_matrices(_read_array(file), description, file)
    normals = _true_normals([folder, path], description, matrices.shape[:2])
    return MuellerImage(matrices, description, normals, path)


def description_in(folder: Path) -> Path | None:
    return next(iter(_named(folder, "mueller", (".yaml", ".yml"))), None)


def _named(folder: Path, stem: str | None, suffixes: tuple[str, ...]) -> list[Path]:
    files = (path for path in visible_entries(folder) if path.suffix.lower() in suffixes)
    return [path for path in files if stem in (None, path.stem.lower())]


def _only_array(folder: Path) -> Path:
    found = _named(folder, "mueller", ARRAY_SUFFIXES) or [
        path for path in _named(folder, None, ARRAY_SUFFIXES) if path.stem.lower() != "normals"
    ]
    if not found:
        raise RtilabError(f"{folder} holds no mueller.npy or mueller.tif")
    if len(found) > 1:
        raise RtilabError(
            f"{folder} holds several arrays ({some([p.name for p in found])}); keep or name one"
        )
    return found[0]


def _read_array(path: Path) -> Array:
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        raise RtilabError(f"{path} is not a .npy, TIFF or .pbsdf file")
    with parsing(path, "an array of numbers"):
        array = np.lib.format.open_memmap(path, "r") if path.suffix.lower() == ".npy" else _read_tiff(path)
    if array.dtype.kind != "f":
        raise RtilabError(f"{path} holds {array.dtype}, not floating-point numbers")
    return np.asarray(array)


def _read_tiff(path: Path) -> Array:
    import tifffile

    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        if series.nbytes * len(file.series) > MAX_TIFF_BYTES:
            raise RtilabError(f"{path} unpacks to more than {MAX_TIFF_BYTES >> 30} GiB; save it as .npy")
        # Pages that were appended one by one each make a series of their own.
        return series.asarray() if len(file.series) == 1 else np.stack([s.asarray() for s in file.series])


def _as_matrices(array: Array, description: Description, path: Path) -> Array:
    count = len(description.wavelengths_nm)
    layouts = [(count, 4, 4), (count, 16), (count * 16,), *([(4, 4)] if count == 1 else [])]
    last, first = array.shape[2:] in layouts, array.shape[:-2] in layouts
    if not (last or first) or not math.prod(array.shape):
        raise RtilabError(
            f"{path} has shape {array.shape}, but for {listed(description.wavelengths_nm)} nm it should be "
            f"height × width × {count} × 4 × 4, or {count * 16} pages"
        )
    if last and first and array.shape[-2:] != (4, 4):
        raise RtilabError(f"{path} has shape {array.shape}, which is ambiguous; end it in {count} × 4 × 4")
    array = array if last else np.moveaxis(array, (-2, -1), (0, 1))
    return array.reshape(*array.shape[:2], count, 4, 4)


def _true_normals(places: list[Path], description: Description, shape: tuple[int, ...]) -> Array | None:
    files = [file for place in places if place.is_dir() for file in _named(place, "normals", ARRAY_SUFFIXES)]
    if not files:
        return description.sphere.normals(*shape) if description.sphere else None
    normals = _read_array(files[0])
    if normals.shape != (*shape, 3):
        raise RtilabError(f"{files[0]} has shape {normals.shape}, but the image needs {(*shape, 3)}")
    return normals
