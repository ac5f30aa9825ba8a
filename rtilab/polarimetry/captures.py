"""A polarimeter's capture folder: calibrate on it, or reduce it to a Mueller image."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.documents import read_document, validated, write_document
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.core.outputs import accept_edit, check_file, check_folder, filling, writing
from rtilab.core.progress import track
from rtilab.core.threads import row_bands, thread_map
from rtilab.core.version import VERSION
from rtilab.polarimetry.agreement import check_agreement, patches
from rtilab.polarimetry.image import DESCRIPTION, MATRICES, PICTURE, Description, MuellerImage
from rtilab.polarimetry.instrument import MOUNTS, Calibration, Optics, Polarimeter
from rtilab.polarimetry.optics import reduction_matrix
from rtilab.polarimetry.pictures import element_picture
from rtilab.polarimetry.reading import description_in, read_mueller
from rtilab.polarimetry.reduction import calibrate_air, weigh_frames
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.encoding import named_encoding
from rtilab.stack.images import write_png
from rtilab.stack.lights import angles as azimuth_and_elevation

KIND = "mueller reduce"
BATCH_BYTES = 512 << 20
# Shares of the brightest part of the picture.
DARK = 0.005
BEAM = 0.25
SPARSE_SIDE = 256


@dataclass(frozen=True)
class _Series:
    """The frames at one wavelength."""

    wavelength_nm: float
    indices: list[int]
    angles: Array
    """As the mounts reported them."""


class _Frames:
    def __init__(self, folder: PathLike, encoding: str | None) -> None:
        capture = CaptureFolder(path := Path(folder))
        shots = capture.manifest.shots
        if "polarimeter" not in capture.manifest.rig or not all(shot.angles for shot in shots):
            raise RtilabError(f"{path} was not shot with a polarimeter")
        if capture.missing:
            raise RtilabError(
                f"{path} lacks {len(capture.missing)} of its frames; capturing with `resume=True` continues"
            )
        self.instrument = validated(Polarimeter, capture.manifest.rig["polarimeter"], path / "capture.yaml")
        # A dome's checks do not apply: these frames may rightly be dark or alike.
        self.stack = replace(capture.stack(named_encoding(encoding) if encoding else None), is_checked=True)
        try:
            reported = np.array(
                [[(capture.frames[i].angles or {})[m] for m in MOUNTS] for i in range(len(shots))]
            )
        except KeyError:
            raise RtilabError(f"{path}: the journal lacks the angles of a frame") from None
        self.series = [
            _Series(wavelength, indices, reported[indices])
            for light, wavelength in enumerate(self.instrument.wavelengths_nm, 1)
            if (indices := [i for i, shot in enumerate(shots) if shot.light == light])
        ]

    def read(self, indices: Sequence[int], clipped: Array, shrink: int = 1) -> Array:
        """Linear grey, with the channels weighed alike. Marks in `clipped` where the sensor was full."""
        light = self.stack.light(shrink=shrink, frames=indices, colour=True)
        clipped |= (light.is_clipped | light.is_missing).any(axis=0)
        return np.asarray(
            light.values @ np.full(3, 1 / 3, np.float32) if light.values.ndim == 4 else light.values
        )


def _air_intensities(frames: _Frames, series: _Series) -> Array:
    """Each frame's mean over the pixels in the beam that never clip."""
    info = frames.stack.info
    step = -(-max(info.width, info.height) // SPARSE_SIDE)
    clipped = np.zeros((-(-info.height // step), -(-info.width // step)), bool)
    images = frames.read(series.indices, clipped, step)
    mean = images.mean(0)
    beam = mean >= BEAM * np.percentile(mean, 99.9)
    if (beam & clipped).sum() > beam.sum() / 2:
        raise RtilabError(f"the frames of air at {series.wavelength_nm:g} nm are overexposed; dim the light")
    return np.asarray(images[:, beam & ~clipped].mean(1, dtype=float))


def calibrate_mueller(
    air: PathLike, out: PathLike | None = None, *, encoding: str | None = None
) -> Calibration:
    """Fit the polarimeter's errors at each wavelength.

    Parameters
    ----------
    air : path
        A capture folder that was shot with no sample.
    out : path, optional
        The calibration.yaml to write.
    encoding : str, optional
        "srgb", "linear" or a gamma such as "2.2", in place of what the files say.

    Returns
    -------
    Calibration
        For each wavelength: the gain, and the retardances, axes and polariser in degrees.
    """
    frames = _Frames(air, encoding)
    if out:
        check_file(out, "calibration")
    optics = [
        calibrate_air(
            _air_intensities(frames, each), each.angles, frames.instrument.nominal(each.wavelength_nm)
        )
        for each in track(frames.series, "Calibrating", len(frames.series))
    ]
    calibration = Calibration(rtilab=VERSION, air=str(air), optics=optics)
    if out:
        with writing(out, "calibration") as scratch:
            write_document(scratch, calibration)
    return calibration


def _reduce_series(frames: _Frames, series: _Series, optics: Optics, out: Array) -> list[str]:
    """Fill H × W × 16, with zero where the light was too much or too little. Returns notes."""
    indices, weights = series.indices, reduction_matrix(series.angles, optics)
    clipped, thumbnails = np.zeros(out.shape[:2], bool), []
    size = max(BATCH_BYTES // ((18 if frames.stack.info.is_colour else 6) * clipped.size), 2)
    for start in range(0, len(indices), size):
        images = list(frames.read(indices[start : start + size], clipped))
        weigh_frames(images, weights[:, start : start + size], out, add=start > 0)
        thumbnails += thread_map(patches, images)
        del images
    levels = np.array(thumbnails)[:, patches(clipped) == 0]
    notes = check_agreement(levels, series.angles, optics, [frames.stack.frames[i].name for i in indices])
    sparse = out[:: 1 + len(out) // SPARSE_SIDE, :: 1 + out.shape[1] // SPARSE_SIDE, 0]
    least = max(DARK * np.percentile(sparse, 99.5), 0)
    for rows in row_bands(len(out), out.shape[1]):
        out[rows][clipped[rows] | (out[rows, :, 0] <= least)] = 0
    if count := clipped.sum():
        notes.append(f"{count} pixels are overexposed at {series.wavelength_nm:g} nm and were left out")
    return notes


def reduce_mueller(
    capture: PathLike,
    out: PathLike | None = None,
    *,
    calibration: PathLike | None = None,
    encoding: str | None = None,
) -> MuellerImage:
    """Solve a polarimeter's capture for each pixel's Mueller matrix.

    Parameters
    ----------
    capture : path
        The capture folder.
    out : path, optional
        The folder for mueller.npy, mueller.yaml and mueller.png. By default the capture's results.
    calibration : path, optional
        A calibration.yaml to use in place of the capture's own.
    encoding : str, optional
        "srgb", "linear" or a gamma such as "2.2", in place of what the files say.

    Returns
    -------
    MuellerImage
        `matrices` is (H, W, wavelengths, 4, 4).
    """
    frames, out = _Frames(capture, encoding), Path(out or Path(capture, "results"))
    instrument, stack, series = frames.instrument, frames.stack, frames.series
    if calibration:
        instrument = instrument.model_copy(
            update={"calibration": read_document(Calibration, Path(calibration))}
        )
    optics = [instrument.calibrated(each.wavelength_nm) for each in series]
    # The outline is the one thing in the file that the user typed.
    earlier = description_in(out) if out.is_dir() else None
    sphere = read_document(Description, earlier).sphere if earlier else None
    azimuth, elevation = (
        round(float(angle[0]), 2) for angle in azimuth_and_elevation(stack.lights.directions)
    )
    shape, notes = (stack.info.height, stack.info.width, len(series)), list(stack.notes)
    inputs = [Path(calibration)] if calibration else []
    if earlier and sphere:
        accept_edit(earlier, KIND)
    check_folder(out, KIND, [MATRICES, DESCRIPTION, PICTURE], inputs)
    with filling(out, KIND, inputs) as folder:
        # Writing through a memory map to a full disk would kill the process without a word.
        if shutil.disk_usage(folder).free < 64 * np.prod(shape):
            raise RtilabError(f"the disk that holds {out} is too full for {64 * np.prod(shape) / 1e6:.0f} MB")
        matrices = np.lib.format.open_memmap(folder / MATRICES, "w+", np.float32, (*shape, 4, 4))
        for channel, each in enumerate(track(series, "Reducing", len(series))):
            notes += _reduce_series(
                frames, each, optics[channel], matrices.reshape(*shape, 16)[:, :, channel]
            )
        description = Description(
            wavelengths_nm=[each.wavelength_nm for each in series], phase_angle=round(90 - elevation, 2),
            stokes_x=instrument.stokes_x, light_azimuth=azimuth, sphere=sphere, rtilab=VERSION,
            made_from=f"{capture}, read as {stack.info.encoding.name}", notes=notes or None,
        )  # fmt: skip
        write_document(folder / DESCRIPTION, description)
        write_png(folder / PICTURE, element_picture(MuellerImage(matrices, description)))
        del matrices
    return read_mueller(out)
