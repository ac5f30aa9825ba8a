"""The field parameters of ISO 25178-2. NaN stands for one that the map leaves undefined."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands
from rtilab.topography.spatial import spatial_parameters

UNITS = {
    name: unit
    for names, unit in [
        ("Sa Sq", "µm"), ("Ssk Sku", ""), ("Sp Sv Sz", "µm"),
        ("Sdq", ""), ("Sdr", "%"),
        ("Sal", "µm"), ("Str", ""), ("Std", "°"), ("Ssw", "µm"),
        ("Smr", "%"), ("Smc Sdc Sxp", "µm"),
        ("Sk Spk Svk Spkx Svkx", "µm"), ("Smr1 Smr2 Smrk1 Smrk2", "%"),
        ("Sak1 Sak2 Vm Vv Vmp Vmc Vvc Vvv", "µm³/µm²"),
    ]
    for name in names.split()
}  # fmt: skip
NEED_PIXEL_SIZE = ("Sdq", "Sdr", "Sal", "Ssw")


class MaterialRatioCurve:
    """Height against the share of the area that lies above it."""

    def __init__(self, heights: Array) -> None:
        self.rising = np.sort(heights[~np.isnan(heights)]).astype(np.float64, copy=False)

    def height(self, percent: float) -> float:
        place = (1 - percent / 100) * (len(self.rising) - 1)
        return float(np.interp(place % 1, (0, 1), self.rising[[int(place), int(np.ceil(place))]]))

    def ratio(self, height: float) -> float:
        return 100 * (1 - int(self.rising.searchsorted(height, "right")) / len(self.rising))

    def material_above(self, height: float) -> float:
        above = self.rising[self.rising.searchsorted(height) :]
        return float(above.sum() - height * len(above)) / len(self.rising)

    def void_below(self, height: float) -> float:
        below = self.rising[: self.rising.searchsorted(height)]
        return float(height * len(below) - below.sum()) / len(self.rising)

    def core(self) -> tuple[float, float]:
        """The heights at 0 and 100% of the line fitted to the flattest 40% of the curve."""
        last = len(self.rising) - 1
        span = max(1, round(0.4 * last))
        start = int(np.argmin(self.rising[span:] - self.rising[:-span]))
        window, offsets = self.rising[start : start + span + 1], np.arange(span + 1) - span / 2
        slope = np.mean(window * offsets) / np.mean(offsets * offsets)
        lower = window.mean() - slope * (start + span / 2)
        return float(lower + slope * last), float(lower)


def _height(z: Array) -> dict[str, float]:
    squares = z * z
    variance = squares.mean()
    return {
        "Sa": np.abs(z).mean(),
        "Sq": np.sqrt(variance),
        "Ssk": np.einsum("i,i", squares, z) / len(z) / variance**1.5,
        "Sku": np.einsum("i,i", squares, squares) / len(z) / variance**2,
        "Sp": z[-1],
        "Sv": 0 - z[0],
        "Sz": z[-1] - z[0],
    }


def _sum_and_count(values: Array) -> tuple[float, int]:
    known = ~np.isnan(values)
    return values.sum(where=True if known.all() else known), int(np.count_nonzero(known))


def _hybrid(heights: Array, spacing: tuple[float, float]) -> dict[str, float]:
    totals = np.zeros((3, 2))
    for band in row_bands(len(heights), heights.shape[1], 1 << 15):
        rows = heights[band.start : band.stop + 1]
        across, down = np.square(np.diff(rows) / spacing[0]), np.square(np.diff(rows, axis=0) / spacing[1])
        # Each cell is four triangles, one at each corner. √(1 + g) − 1 is written so as to keep a small g.
        corners = (a + d for a in (across[:-1], across[1:]) for d in (down[:, :-1], down[:, 1:]))
        excess = np.add.reduce([g / (np.sqrt(1 + g) + 1) for g in corners])
        totals += [_sum_and_count(each) for each in (across[: band.stop - band.start], down, excess)]
    along_x, along_y, area = totals[:, 0] / totals[:, 1]
    return {"Sdq": np.sqrt(along_x + along_y), "Sdr": 100 * area / 4}


def _functional(curve: MaterialRatioCurve, level: float, p: float, q: float) -> dict[str, float]:
    upper, lower = curve.core()
    peaks, dales = curve.material_above(upper), curve.void_below(lower)
    first, second = curve.ratio(upper), curve.ratio(lower)
    high, low = curve.height(10), curve.height(80)
    vmp, vvv, at_p = curve.material_above(high), curve.void_below(low), curve.height(p)
    return {
        "Smr": curve.ratio(level), "Smc": at_p, "Sdc": at_p - curve.height(q),
        "Sxp": curve.height(2.5) - curve.height(50),
        "Sk": upper - lower,
        "Spk": 200 * peaks / first if first else 0,
        "Svk": 200 * dales / (100 - second) if second < 100 else 0,
        "Spkx": max(curve.rising[-1] - upper, 0), "Svkx": max(lower - curve.rising[0], 0),
        "Smr1": first, "Smr2": second, "Smrk1": first, "Smrk2": second, "Sak1": peaks, "Sak2": dales,
        "Vm": curve.material_above(at_p), "Vv": curve.void_below(at_p),
        "Vmp": vmp, "Vmc": curve.material_above(low) - vmp, "Vvc": curve.void_below(high) - vvv, "Vvv": vvv,
    }  # fmt: skip


def field_parameters(
    heights: Array, spacing: tuple[float, float], level: float = 0, p: float = 10, q: float = 90
) -> dict[str, float]:
    """Every parameter in `UNITS`, about the mean plane. Holes are left out, never filled.

    Smr is taken at the height `level`; Smc, Vm and Vv at the material ratio `p`; Sdc from `p` to `q`.
    """
    curve = MaterialRatioCurve(heights)
    if len(curve.rising) < 2:
        return dict.fromkeys(UNITS, np.nan)
    mean = float(curve.rising.mean())
    curve.rising -= mean
    with np.errstate(divide="ignore", invalid="ignore"):
        found = _height(curve.rising) | _hybrid(heights, spacing) | _functional(curve, level, p, q)
        found |= spatial_parameters((heights - mean) / float(found["Sq"]), spacing)
    return {name: float(found[name]) for name in UNITS}
