"""A relightable image, whichever format it came from or goes to."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.threads import row_bands, thread_map
from rtilab.relight.bases import grid_weights, hsh_terms, ptm_terms, rbf_weights
from rtilab.stack.encoding import SRGB, Encoding, to_display
from rtilab.stack.images import MAX_PIXELS

Basis = Literal["bilinear", "hsh", "ptm", "rbf"]
LightLike = str | Sequence[float] | Array


@dataclass(frozen=True, eq=False)
class Coding:
    """What the stored bytes mean, in the web format's terms: plane p is (byte / 255 − bias) × scale."""

    basis: Basis
    scale: Array
    bias: Array
    is_lrgb: bool = False
    """Whether the first three planes are a colour, which a PTM of luminance multiplies."""
    table: Array | None = None
    """For bilinear and rbf: (planes + 1) × nodes × 3 bytes, the mean and then each plane's colour."""
    ranges: Array | None = None
    """A plane's colour is (table − 127) / range."""
    lamps: Array | None = None
    sigma: float = 0.0
    encoding: Encoding = SRGB

    def colours(self, light: Array) -> tuple[Array, Array]:
        """At this light, the picture (0 to 255) is `bytes @ first + second`; for LRGB, its luminance."""
        count, mean = len(self.scale), np.zeros(3)
        if self.table is not None and self.ranges is not None:
            if self.lamps is None:
                weights = grid_weights(light, round(self.table.shape[1] ** 0.5))
            else:
                weights = rbf_weights(light, self.lamps, self.sigma)
            mean, each = weights @ self.table[0], (weights @ self.table[1:] - 127) / self.ranges[:, None]
        elif self.is_lrgb:
            each = np.outer([0, 0, 0, *ptm_terms(light)], np.ones(3))
        else:
            terms = hsh_terms(light, count // 3) if self.basis == "hsh" else ptm_terms(light)
            each = np.kron(terms[:, None], np.eye(3))
        each = each * self.scale[:, None]
        return each, mean - 255 * self.bias @ each


@dataclass(frozen=True, eq=False)
class Relightable:
    width: int
    height: int
    coding: Coding
    band: Callable[[slice], Array]
    """The bytes of some rows, as layers × rows × W × 3. Plane p is channel p % 3 of layer p // 3."""

    def in_memory(self) -> "Relightable":
        """The same image with every byte at hand, for rendering again and again."""
        layers = np.concatenate(thread_map(self.band, row_bands(self.height, self.width)), axis=1)
        return replace(self, band=lambda rows: layers[:, rows])

    def render(self, light: LightLike) -> Array:
        """H × W × 3 in 8-bit sRGB, lit from the direction (x right, y up, z to the camera)."""
        each, offset = (part.astype(np.float32) for part in self.coding.colours(unit_light(light)))
        each = np.pad(each, ((0, -len(each) % 3), (0, 0))).reshape(-1, 3, 3)
        picture, encoding = np.empty((self.height, self.width, 3), np.uint8), self.coding.encoding

        def paint(rows: slice) -> None:
            layers = self.band(rows).reshape(len(each), -1, 3)
            total = np.tile(offset, (layers.shape[1], 1))
            for layer, colours in zip(layers, each, strict=True):
                total += layer.astype(np.float32) @ colours
            if self.coding.is_lrgb:
                total *= layers[0] * np.float32(1 / 255)
            if encoding != SRGB:
                total = to_display(encoding.to_linear(total / 255) @ encoding.primaries)
            picture[rows] = (total.clip(0, 255) + 0.5).reshape(-1, self.width, 3)

        thread_map(paint, row_bands(self.height, self.width, 1 << 15), "Rendering")
        return picture


def unit_light(given: LightLike) -> Array:
    """From three numbers or the text `X,Y,Z`. With spaces or semicolons between, commas are decimal."""
    fields: Sequence[object] | Array = given
    if isinstance(given, str):
        text = given.replace("−", "-").strip(" ()[]")
        fields = [field.strip(",").replace(",", ".") for field in re.split(r"[\s;]+", text)]
        fields = text.split(",") if text.count(",") == 2 and ";" not in text and "." in text else fields
        fields = fields if len(fields) == 3 else text.split(",")
    try:
        light = np.array(fields, float).reshape(3)
    except (TypeError, ValueError):
        raise RtilabError(f"a light is three numbers X,Y,Z, not '{given}'") from None
    if not np.isfinite(light).all() or not light.any():
        raise RtilabError(f"the light {given} has no direction")
    if light[2] < 0:
        raise RtilabError(f"the light {given} is below the table; Z must be 0 or more")
    light /= np.abs(light).max()
    light /= np.linalg.norm(light)
    return light


def check_size(source: object, width: int, height: int) -> None:
    if min(width, height) < 1 or width * height > MAX_PIXELS:
        raise RtilabError(
            f"{source} is {width} × {height}; the limits are 1 pixel and {MAX_PIXELS // 10**6} MP"
        )
