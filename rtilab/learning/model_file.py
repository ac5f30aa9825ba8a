"""A trained model as one file: a zip of a JSON header and .npy arrays. Reading it never runs code."""

import io
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from rtilab.core.documents import D, Document, validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import MAX_TEXT_BYTES, PathLike, write_durably
from rtilab.core.outputs import writing
from rtilab.core.version import VERSION

MAX_MODEL_BYTES = 1 << 30
MAX_ARRAYS = 1000
_HEADER = "model.json"
_NUMBERS = {"b": "booleans", "iu": "whole numbers", "f": "real numbers"}
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    SyntaxError,
    EOFError,
    ValueError,
    KeyError,
    TypeError,
    RuntimeError,
    OSError,
)


@dataclass(frozen=True)
class ModelFile(Generic[D]):
    path: Path
    header: D
    arrays: dict[str, NDArray[Any]]
    rtilab_version: str
    format: int

    def array(self, name: str, shape: tuple[int | None, ...], kinds: str = "f") -> NDArray[Any]:
        """An array of this shape (None: any length) and kind: "f" finite floats, "iu" integers or "b"."""
        array = self.arrays.get(name)
        if array is None:
            raise self.damaged(f"'{name}' is missing")
        lengths = zip(shape, array.shape, strict=False)
        if array.ndim != len(shape) or any(wanted not in (None, found) for wanted, found in lengths):
            raise self.damaged(f"'{name}' has shape {array.shape}, not {str(shape).replace('None', 'any')}")
        if array.dtype.kind not in kinds or not np.isfinite(array).all():
            raise self.damaged(f"'{name}' should hold {_NUMBERS.get(kinds, 'numbers')}")
        return array

    def indices(self, name: str, shape: tuple[int | None, ...], stop: int, start: int = 0) -> NDArray[Any]:
        """An integer array with every value in range(start, stop), and so safe to index with in a kernel."""
        array = self.array(name, shape, "iu")
        if array.size and not start <= array.min() <= array.max() < stop:
            raise self.damaged(f"'{name}' has values outside {start} to {stop - 1}")
        return array

    def damaged(self, problem: str) -> RtilabError:
        return RtilabError(f"{self.path}: the model is damaged: {problem}")


def write_model(
    path: PathLike, kind: str, header: Document, arrays: Mapping[str, NDArray[Any]], version: int = 1
) -> None:
    """Replace `path` all at once. The same model always gives the same bytes."""
    envelope = {"kind": kind, "format": version, "rtilab": VERSION, "header": header.model_dump(mode="json")}
    members = {_HEADER: json.dumps(envelope, indent=2).encode()}
    for name in sorted(arrays):
        stream = io.BytesIO()
        np.lib.format.write_array(stream, np.asarray(arrays[name], order="C"), (1, 0), allow_pickle=False)
        members[f"{name}.npy"] = stream.getvalue()
    _check_size(path, {name: len(data) for name, data in members.items()})
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in members.items():
            # A bare ZipInfo has a fixed date.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    with writing(path, "model") as scratch:
        write_durably(scratch, packed.getvalue())


def read_model(path: PathLike, kind: str, *headers: type[D]) -> ModelFile[D]:
    """Read a model of any format so far. `headers` has the header's class for format 1, format 2, and so on.

    The result's `format` says which was found, so that the caller can migrate it.
    """
    path = Path(path)
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                sizes = {member.filename: member.file_size for member in archive.infolist()}
                _check_size(path, sizes)
                envelope = json.loads(_unpacked(archive, _HEADER))
                version = _checked_format(path, envelope, kind, len(headers))
                stored = validated(headers[version - 1], envelope["header"], path)
                names = [name for name in sizes if name.endswith(".npy")]
                arrays = {name.removesuffix(".npy"): _as_array(_unpacked(archive, name)) for name in names}
                return ModelFile(path, stored, arrays, str(envelope["rtilab"]), version)
        except _DAMAGE:
            raise RtilabError(f"{path}: not an rtilab model file, or cut short or damaged") from None


def _check_size(path: PathLike, sizes: Mapping[str, int]) -> None:
    too_large = sum(sizes.values()) > MAX_MODEL_BYTES or sizes.get(_HEADER, 0) > MAX_TEXT_BYTES
    if too_large or len(sizes) > MAX_ARRAYS + 1:
        raise RtilabError(
            f"{path}: too large: a model may hold {MAX_ARRAYS} arrays, {MAX_MODEL_BYTES >> 20} MiB in all, "
            f"and a header of {MAX_TEXT_BYTES >> 20} MiB"
        )


def _checked_format(path: Path, envelope: Mapping[str, object], kind: str, latest: int) -> int:
    if envelope["kind"] != kind:
        raise RtilabError(f"{path} is a {envelope['kind']!s:.40} model, not a {kind} model")
    found = envelope["format"]
    if not isinstance(found, int) or found < 1:
        raise ValueError(found)
    if found > latest:
        raise RtilabError(
            f"{path} has format {found!s:.20}, but this release reads up to format {latest}; upgrade rtilab"
        )
    return found


def _unpacked(archive: zipfile.ZipFile, name: str) -> bytes:
    # Only deflate stops at the length asked for, whatever size the archive declares.
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(name)
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def _as_array(data: bytes) -> NDArray[Any]:
    # np.load would first allocate whatever shape the header claims.
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise ValueError(dtype)
    array = np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape, order="F" if fortran else "C")
    return array.astype(dtype.newbyteorder("="), order="C")
