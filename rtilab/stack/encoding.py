"""How stored values relate to linear light."""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, unknown

_RAMP = np.linspace(0, 1, 65536)
SRGB_TO_XYZ_D50 = np.array([[0.4361, 0.2225, 0.0139], [0.3851, 0.7169, 0.0971], [0.1431, 0.0606, 0.7141]])
"""For rows of linear sRGB, under the white that ICC profiles and colour charts use."""


def srgb_to_linear(encoded: Array) -> Array:
    return np.where(encoded <= 0.04045, encoded / 12.92, ((np.maximum(encoded, 0) + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(linear: Array) -> Array:
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * np.maximum(linear, 0) ** (1 / 2.4) - 0.055)


@cache
def display_table() -> Array:
    """8-bit sRGB at 65536 even steps of linear light."""
    return np.asarray(255 * linear_to_srgb(_RAMP) + 0.5, np.uint8)


def to_display(linear: Array) -> Array:
    """8-bit sRGB of linear light, clipped at 1."""
    return np.asarray(display_table().take((np.clip(linear, 0, 1) * 65535 + 0.5).astype(np.uint16)))


def full_scale(dtype: np.dtype) -> float:
    """The stored value of white."""
    return float(np.iinfo(dtype).max) if dtype.kind == "u" else 1.0


@dataclass(frozen=True)
class Encoding:
    name: str
    curve: Array | None = field(default=None, compare=False, repr=False)
    """Linear light at 65536 even steps of stored value; None if the values are linear."""
    primaries: Array = field(default_factory=lambda: np.eye(3), compare=False, repr=False)
    """Takes a linear RGB row to linear sRGB, by `rgb @ primaries`."""
    correction: Array | None = field(default=None, compare=False, repr=False)
    """The white balance or colour correction that `primaries` ends with."""
    is_assumed: bool = field(default=False, compare=False, repr=False)
    """Linear only for want of a tag, so the pixels may yet say otherwise."""

    @property
    def own_primaries(self) -> Array:
        return self.primaries if self.correction is None else self.primaries @ np.linalg.inv(self.correction)

    def corrected(self, matrix: Array) -> "Encoding":
        if abs(np.linalg.det(matrix)) < 1e-9:
            raise RtilabError("a colour correction must keep colours apart, and this matrix does not")
        return replace(self, primaries=self.own_primaries @ matrix, correction=matrix)

    def table(self, dtype: np.dtype) -> Array:
        """Linear light (float32, white = 1) of every value of an integer type. Empty for floats."""
        if dtype.kind != "u":
            return np.zeros(0, np.float32)
        curve = _RAMP if self.curve is None else self.curve
        return curve[:: 257 if dtype.itemsize == 1 else 1].astype(np.float32)

    def to_linear(self, stored: Array) -> Array:
        """Integers span their type; floats span 0 to 1."""
        if stored.dtype.kind == "u":
            return self.table(stored.dtype).take(stored)
        if self.curve is None:
            return stored.astype(np.float32, copy=False)
        return np.asarray(np.interp(stored, _RAMP, self.curve), np.float32)

    def from_linear(self, linear: Array) -> Array:
        """Stored values on a scale of 0 to 1."""
        return linear if self.curve is None else np.asarray(np.interp(linear, self.curve, _RAMP), np.float32)


LINEAR = Encoding("linear")
UNTAGGED = Encoding("linear", is_assumed=True)
SRGB = Encoding("srgb", srgb_to_linear(_RAMP))
ADOBE_RGB = Encoding(
    "Adobe RGB, by the EXIF",
    _RAMP ** (563 / 256),
    np.array([[1.39836, 0, 0], [-0.39836, 1, -0.04293], [0, 0, 1.04293]]),
)


def gamma_encoding(gamma: float) -> Encoding:
    return LINEAR if abs(gamma - 1) < 0.01 else Encoding(f"gamma {gamma:.2f}", _RAMP**gamma)


def named_encoding(name: str) -> Encoding:
    """`srgb`, `linear`, or a gamma such as `2.2`."""
    if known := {"srgb": SRGB, "linear": LINEAR}.get(name.lower()):
        return known
    try:
        gamma = float(name.lower().removeprefix("gamma").replace(",", "."))
    except ValueError:
        raise RtilabError(unknown("encoding", name, ["srgb", "linear", "2.2"])) from None
    if not 0.2 <= gamma <= 5:
        raise RtilabError(f"a gamma of {name} is outside 0.2 to 5")
    return gamma_encoding(gamma)


@cache
def profile_encoding(profile: bytes) -> Encoding:
    """The tone curve and primaries of an ICC profile, measured by passing colours through it."""
    import imagecodecs

    def to_xyz(colours: Array, space: str) -> Array:
        xyz = imagecodecs.cms_transform(
            colours.astype(np.float32)[None], profile, imagecodecs.cms_profile("xyz"),
            colorspace=space, outcolorspace="xyz", outdtype="float32", intent=1,
        )  # fmt: skip
        return np.asarray(xyz[0], float)

    is_grey = profile[16:20] == b"GRAY"
    luminance = (to_xyz(_RAMP, "gray") if is_grey else to_xyz(np.repeat(_RAMP[:, None], 3, 1), "rgb"))[:, 1]
    curve = np.maximum.accumulate((luminance - luminance[0]) / (luminance[-1] - luminance[0]))
    primaries = np.eye(3) if is_grey else to_xyz(np.eye(3), "rgb") @ np.linalg.inv(SRGB_TO_XYZ_D50)
    if np.allclose(primaries, np.eye(3), atol=0.005):
        primaries = np.eye(3)
        if np.allclose(curve, srgb_to_linear(_RAMP), atol=0.001):
            return SRGB
    if np.allclose(curve, _RAMP, atol=0.001):
        return Encoding("colour profile, linear", None, primaries)
    return Encoding(f"colour profile, gamma {np.log(curve[32768]) / np.log(0.5):.1f}", curve, primaries)
