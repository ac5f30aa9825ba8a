"""What a rig profile says about a polarimeter with two rotating retarders."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from rtilab.core.documents import Document, FormatOne, Number, one_of, read_document
from rtilab.core.errors import RtilabError

MOUNTS = ("generator", "analyser")
"""The mounts that turn the retarder before the sample and the one after it."""
MAX_WAVELENGTHS = 64


def listed(numbers: Iterable[float]) -> str:
    return ", ".join(f"{number:g}" for number in numbers)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(wavelengths: tuple[float, ...]) -> tuple[float, ...]:
    if len(set(wavelengths)) < len(wavelengths):
        raise ValueError("a wavelength is given twice")
    return wavelengths


Wavelength = Annotated[Number, Field(ge=100, le=20_000)]
Wavelengths = Annotated[
    tuple[Wavelength, ...],
    Field(min_length=1, max_length=MAX_WAVELENGTHS),
    BeforeValidator(_as_list),
    AfterValidator(_distinct),
]
StokesAxis = Annotated[Literal["perpendicular", "parallel"], one_of("perpendicular", "parallel")]


class Optics(Document):
    """The instrument at one wavelength. Angles are in degrees from the first polariser's axis."""

    wavelength_nm: Wavelength
    retardances: tuple[Number, Number] = (90, 90)
    offsets: tuple[Number, Number] = (0, 0)
    """Where each retarder's fast axis lies when its mount reads zero."""
    polariser: Number = 0
    """The axis of the polariser before the camera."""
    gain: Number = Field(1, gt=0)
    residual: Number | None = None
    """The misfit on air, as a share of the mean signal."""


class Calibration(Document):
    """calibration.yaml."""

    format: FormatOne = 1
    rtilab: str = ""
    air: str = ""
    """The capture that it was fitted to."""
    optics: tuple[Optics, ...] = Field(min_length=1)
    notes: ClassVar[tuple[str, ...]] = ()

    def rows(self) -> list[dict[str, object]]:
        return [
            {key: listed(value) if isinstance(value, tuple) else value for key, value in optics}
            for optics in self.optics
        ]

    def summary(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Polarimeter(Document):
    wavelengths_nm: Wavelengths
    """Of lights 1, 2 and so on."""
    retardance: Number = Field(90, gt=0, lt=360)
    """Nominal, like `polariser`: calibration starts from both."""
    polariser: Number = 0
    stokes_x: StokesAxis = "perpendicular"
    """How the first polariser's axis lies to the plane of light and camera."""
    calibration: Calibration | Path | None = None

    def nominal(self, wavelength_nm: float) -> Optics:
        return Optics(
            wavelength_nm=wavelength_nm, retardances=(self.retardance,) * 2, polariser=self.polariser
        )

    def loaded(self, beside: Path) -> Self:
        """With the calibration itself in place of its file's name."""
        if not isinstance(self.calibration, Path):
            return self
        calibration = read_document(Calibration, beside / self.calibration.expanduser())
        return self.model_copy(update={"calibration": calibration})

    def calibrated(self, wavelength_nm: float) -> Optics:
        known = self.calibration.optics if isinstance(self.calibration, Calibration) else ()
        for optics in known:
            if optics.wavelength_nm == wavelength_nm:
                return optics
        raise RtilabError(
            f"the polarimeter is not calibrated at {wavelength_nm:g} nm: capture the plan mueller-air with "
            "no sample, and name its results/calibration.yaml as polarimeter.calibration in the rig profile"
        )
