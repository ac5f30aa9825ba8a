"""A Mueller image, and the geometry that it was measured in."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import Field

from rtilab.core.arrays import Array
from rtilab.core.documents import Document, FormatOne, Number
from rtilab.core.errors import RtilabError
from rtilab.polarimetry.instrument import StokesAxis, Wavelengths, listed

DESCRIPTION = "mueller.yaml"
MATRICES = "mueller.npy"
PICTURE = "mueller.png"
# No element of a real matrix exceeds the first. Noise may carry it a little past; only darkness goes far.
LARGEST_ELEMENT = 1.5
ANGLE_TOLERANCE = 1.0
WAVELENGTH_TOLERANCE = 0.5


class Geometry(Document):
    """Matrices can be compared only if they share this."""

    wavelengths_nm: Wavelengths
    phase_angle: Number = Field(ge=0, le=180)
    """Between the directions to the light and to the camera."""
    stokes_x: StokesAxis
    """How the Stokes x axis of both rays lies to their plane."""
    light_azimuth: Number = 0

    def channels_in(self, found: "Geometry", source: object, owner: str) -> list[int]:
        """Where these wavelengths lie among those of `found`. Refuses one that differs otherwise."""
        distances = abs(np.subtract.outer(self.wavelengths_nm, found.wavelengths_nm))
        turn = (found.light_azimuth - self.light_azimuth + 180) % 360 - 180
        for differs, ours, theirs in [
            (
                distances.min(1).max() > WAVELENGTH_TOLERANCE,
                *(f"wavelengths of {listed(each.wavelengths_nm)} nm" for each in (self, found)),
            ),
            (
                abs(found.phase_angle - self.phase_angle) > ANGLE_TOLERANCE,
                *(f"a phase angle of {each.phase_angle:g}°" for each in (self, found)),
            ),
            (
                found.stokes_x != self.stokes_x,
                *(f"the reference frame 'stokes_x: {each.stokes_x}'" for each in (self, found)),
            ),
            (
                abs(turn) > ANGLE_TOLERANCE,
                *(f"the light at azimuth {each.light_azimuth:g}°" for each in (self, found)),
            ),
        ]:
            if differs:
                raise RtilabError(f"{source} has {theirs}, but {owner} has {ours}")
        return [int(index) for index in distances.argmin(1)]


class Outline(Document):
    """A sphere's, in pixels; (0, 0) is the centre of the top left one."""

    x: Number
    y: Number
    radius: Number = Field(gt=0)

    def normals(self, height: int, width: int) -> Array:
        """Zero outside the sphere."""
        rows, columns = np.indices((height, width), np.float32)
        x, y = (columns - self.x) / self.radius, (self.y - rows) / self.radius
        squared = 1 - x * x - y * y
        return np.asarray(np.dstack([x, y, np.sqrt(squared.clip(0))]) * (squared > 0)[..., None])


class Description(Geometry):
    """mueller.yaml."""

    format: FormatOne = 1
    sphere: Outline | None = None
    """Gives the true normals, and leaves the background out."""
    rtilab: str | None = None
    made_from: str | None = None
    notes: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class MuellerImage:
    """A Mueller matrix for each pixel and wavelength, with the geometry of the measurement."""

    matrices: Array
    """H × W × wavelengths × 4 × 4, zero where nothing was measured. It may be mapped from a file."""
    description: Description
    normals: Array | None = None
    """The true normals, H × W × 3, zero where they are not known."""
    path: Path | None = None

    @property
    def name(self) -> str:
        return str(self.path or "the image")

    def pixels(self, rows: slice, channels: list[int], elements: tuple[int, ...]) -> tuple[Array, Array]:
        """Which pixels of these rows are usable, and their matrices as N × wavelengths × 16.

        Elements other than the first and `elements` are set to zero: they need not have been measured.
        """
        band = self.matrices[rows]
        every = channels == list(range(band.shape[2]))
        flat = np.array(band if every else band[:, :, channels], np.float32).reshape(-1, len(channels), 16)
        flat[..., [index for index in range(1, 16) if index not in elements]] = 0
        first = flat[..., :1]
        # Comparisons with NaN are false, so missing values drop out here too.
        usable = np.asarray((abs(flat) < LARGEST_ELEMENT * first).reshape(len(flat), -1).all(1))
        if sphere := self.description.sphere:
            down, across = np.ogrid[rows, : band.shape[1]]
            usable &= (np.hypot(across - sphere.x, down - sphere.y) < sphere.radius).ravel()
        return usable.reshape(band.shape[:2]), flat if usable.all() else flat[usable]

    @property
    def notes(self) -> tuple[str, ...]:
        return self.description.notes or ()

    def rows(self) -> list[dict[str, object]]:
        wavelengths, angle = listed(self.description.wavelengths_nm), self.description.phase_angle
        return [{"mueller_image": self.name, "wavelengths_nm": wavelengths, "phase_angle": angle}]

    def summary(self) -> dict[str, object]:
        height, width = self.matrices.shape[:2]
        described = self.description.model_dump(mode="json", exclude_none=True)
        return {"input": self.name, "width": width, "height": height, **described}
