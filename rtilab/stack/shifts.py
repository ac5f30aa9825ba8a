"""How far one picture of an object lies from another, though the light differs.

Places and shifts are complex numbers: column + i × row. Only NumPy is used, as every run comes here.
"""

from functools import cache

import numpy as np

from rtilab.core.arrays import Array

TILE = 64
_PEAK_RADIUS = 3


def tile_corners(shape: tuple[int, ...], side: int, most: int) -> Array:
    """P × 2 rows and columns of up to `most` squares spread over a picture. They overlap by half at most."""
    height, width = shape[:2]
    if min(height, width) < side:
        return np.zeros((0, 2), int)
    rows = int(np.clip(round(np.sqrt(most * height / width)), 1, min(2 * height // side - 1, most)))
    columns = int(np.clip(most // rows, 1, 2 * width // side - 1))
    starts = [
        np.linspace(edge := max(size / count - side, 0) / 2, size - side - edge, count).astype(int)
        for size, count in ((height, rows), (width, columns))
    ]
    return np.stack(np.meshgrid(*starts, indexing="ij"), -1).reshape(-1, 2)


def cut_tiles(picture: Array, corners: Array, side: int) -> Array:
    return np.stack([picture[y : y + side, x : x + side] for y, x in corners])


@cache
def _blur(side: int, sigma: float) -> Array:
    weights = np.exp(-0.5 * ((np.arange(side)[:, None] - np.arange(side)) / sigma) ** 2)
    weights[weights < 1e-5] = 0
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)


def blurred(tiles: Array, sigma: float) -> Array:
    """In the last two axes. For pictures this small, two matrix products are the quickest way."""
    return np.asarray(_blur(tiles.shape[-2], sigma) @ tiles @ _blur(tiles.shape[-1], sigma).T)


def spectra_of(tiles: Array) -> Array:
    """Of the fine detail in square tiles of light, evened out so that no shadow's edge or glint rules."""
    levels = np.log(tiles.clip(0) + np.float32(0.05) * tiles.mean((-2, -1), keepdims=True).clip(0) + 1e-4)
    detail = blurred(levels, 0.7) - blurred(levels, 1.6)
    detail /= np.sqrt(blurred(detail * detail, 2.5) + np.float32(1e-5))
    window = np.hanning(tiles.shape[-1] + 2)[1:-1].astype(np.float32) ** 0.5
    detail *= window * window[:, None]
    detail /= np.sqrt((detail * detail).sum((-2, -1), keepdims=True)) + np.float32(1e-3)
    return np.fft.rfft2(detail)


def tile_shifts(before: Array, after: Array) -> tuple[Array, Array]:
    """From P spectra each: how far each tile's content moved, and by how much that match beats any other."""
    match = np.fft.irfft2(after * before.conj())
    # Ridges lit from their other side match best upside down, and nearly as well half a ridge away.
    match[match.min((1, 2)) < -1.1 * match.max((1, 2))] *= -1
    tiles, side = np.arange(len(match)), match.shape[-1]
    y, x = np.divmod(match.reshape(len(match), -1).argmax(1), side)
    steps = np.arange(-_PEAK_RADIUS, _PEAK_RADIUS + 1)
    around = (
        tiles[:, None, None],
        (y[:, None, None] + steps[:, None]) % side,
        (x[:, None, None] + steps) % side,
    )
    peak = match[around][:, _PEAK_RADIUS - 1 : _PEAK_RADIUS + 2, _PEAK_RADIUS - 1 : _PEAK_RADIUS + 2]
    is_upright = peak[:, 1, 1] > -1.15 * match.min((1, 2))
    match[around] = 0
    # The top of a quadratic through the peak's neighbours, which a slanting edge makes oblique.
    level = np.log(peak.clip(0) + 0.5 * peak[:, 1:2, 1:2].clip(0) + 1e-6)
    dx, dy = (level[:, 1, 2] - level[:, 1, 0]) / 2, (level[:, 2, 1] - level[:, 0, 1]) / 2
    xx, yy = 2 * level[:, 1, 1] - level[:, 1, ::2].sum(1), 2 * level[:, 1, 1] - level[:, ::2, 1].sum(1)
    xy = (level[:, 0, 2] + level[:, 2, 0] - level[:, 0, 0] - level[:, 2, 2]) / 4
    within = ((yy * dx - xy * dy) + 1j * (xx * dy - xy * dx)) / (xx * yy - xy * xy).clip(1e-6)
    whole = (x + side // 2) % side - side // 2 + 1j * ((y + side // 2) % side - side // 2)
    return whole + within / np.maximum(abs(within), 1), is_upright * (peak[:, 1, 1] - match.max((1, 2)))
