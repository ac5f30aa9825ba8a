"""Fit a relightable image to frames. Every basis is a linear map from a pixel's frames to its planes."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.threads import row_bands, serial_blas, thread_map
from rtilab.relight.bases import grid_directions, hsh_terms, ptm_terms
from rtilab.relight.interpolation import frame_weights, is_one_ring
from rtilab.relight.kernels import mix, split_luminance
from rtilab.relight.model import Basis, Coding, Relightable
from rtilab.stack.frame_store import FrameStore
from rtilab.stack.lights import angles
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack

MOST_LAYERS = 9
GRID_SIDE = 33
"""Odd, so that overhead light falls on a node."""
_TERMS = {"hsh": hsh_terms, "ptm": ptm_terms}
_SAMPLE_PIXELS, _SAMPLE_BYTES = 300_000, 100 << 20
_STATISTICS_PIXELS = 20_000
# The interpolated hemisphere counts this much beside the frames in a PTM or HSH fit.
_PRIOR_WEIGHT = 0.02
# Pixels between the sampled ones may go further than any of them.
_RANGE_MARGIN = 0.1
# The fit follows a drift this slight, and renders the photographs more faithfully than if they were aligned.
_TOLERATED_PX = 1.5
_RARE_SHARE, _RARE_WEIGHT = 0.002, 0.004
_YCC_TO_RGB = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])
_CHROMA_SPAN = 0.3


def coverage_notes(lamps: Array) -> list[str]:
    if not is_one_ring(lamps):
        return []
    return [
        f"every light is at about {angles(lamps)[1].mean():.0f}° elevation, so higher and lower light is "
        "estimated as for a matte surface"
    ]


def read_for_fit(stack: Stack, region: Region, factor: int = 1) -> Planes:
    stack.check_directions()
    if (count := len(np.unique(stack.lights.directions.round(3), axis=0))) < 3:
        raise RtilabError(f"{stack.path}: relighting needs at least 3 different lights, not {count}")
    stack = replace(stack, choices=replace(stack.choices, tolerated_px=_TOLERATED_PX))
    return Planes.read(stack, region, Layers(grey=False, display=factor))


def _lattice(frames: FrameStore) -> Array:
    """N × S × 3: evenly spaced pixels, and all of them in a small picture."""
    indices = frames.indices
    wanted = min(_SAMPLE_PIXELS, _SAMPLE_BYTES // (3 * len(indices)))
    every = slice(None, None, math.ceil(math.sqrt(frames.shape[0] * frames.shape[1] / wanted)))
    return np.stack(thread_map(lambda index: frames.view(index, every, every).reshape(-1, 3).copy(), indices))


def _rare_colours(frames: FrameStore, common: Array) -> Array:
    """N × S × 3: a pixel of each colour that lies far from nearly all of the N × P × 3 `common` ones.

    Every pixel is looked at, in a few frames, as a speck of pigment may fall between those of any lattice.
    """
    import cv2

    order = np.argsort(common.mean((1, 2)), kind="stable")
    chosen = order[(len(order) * np.array([0.4, 0.6, 0.8])).astype(int)].tolist()

    def cells(three: Iterable[Array]) -> Array:
        """Chroma in steps of 4. The median of three frames leaves glints out."""
        a, b, c = three
        median = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
        steps = cv2.cvtColor(median, cv2.COLOR_RGB2YCrCb).astype(np.uint16) >> 2
        return np.asarray(steps[..., 1] << 6 | steps[..., 2])

    counts = np.bincount(cells(common[chosen, None]).ravel(), minlength=4096).reshape(64, 64)
    is_common = counts > _RARE_SHARE * common.shape[1]
    is_rare = cv2.dilate(is_common.view(np.uint8), np.ones((5, 5), np.uint8)).ravel() == 0

    def search(rows: slice) -> Array:
        found = cells([frames.view(frames.indices[index], rows) for index in chosen]).ravel()
        places = np.flatnonzero(is_rare.take(found))
        kinds, first = np.unique(found[places], return_index=True)
        return np.stack([kinds, places[first] + rows.start * frames.shape[1]])

    kinds, places = np.hstack(thread_map(search, row_bands(frames.shape[0], frames.shape[1], pixels=1 << 19)))
    at = np.divmod(places[np.unique(kinds, return_index=True)[1]], frames.shape[1])
    return np.stack([frames.view(index)[at] for index in frames.indices])


def fit(planes: Planes, basis: Basis = "bilinear") -> Relightable:
    """The image's own planes are computed from the display layer when they are asked for."""
    lamps, nodes, frames = planes.lights.directions, grid_directions(GRID_SIDE), planes.display
    sample, (height, width, _) = _lattice(frames), frames.shape
    few = sample[:, :: 1 + sample.shape[1] // _STATISTICS_PIXELS]
    table = ranges = None
    rare = _rare_colours(frames, few)
    sample = np.concatenate([sample, rare], axis=1)
    # One BLAS thread: its sums then come out the same on any number of cores.
    with serial_blas:
        at_nodes = frame_weights(lamps, few.reshape(len(few), -1), nodes)
        if basis == "bilinear":
            table, ranges, weights, offsets = _principal_planes(lamps, nodes, at_nodes, few, rare)
        else:
            weights = _term_weights(basis, lamps, nodes, at_nodes)
            offsets = np.zeros(len(weights))
        low, high = _extremes(sample, weights)
    margin = _RANGE_MARGIN * (high - low) * (sample.shape[1] - rare.shape[1] < width * height)
    low, high = low + offsets - margin, high + offsets + margin
    repeats = 1 if basis == "bilinear" else 3
    if basis == "bilinear":
        # One step for a layer's three planes keeps what is common to them in JPEG's luminance.
        step = np.repeat((high - low).reshape(-1, 3).max(1), 3).clip(0.01) / 255
        zero = 127.5 - (low + high) / 2 / step
    else:
        # A .ptm's bias is a whole number from 0 to 255, so the range must take in zero.
        low, high = np.minimum(low, 0), np.maximum(high, 0)
        step = (high - low).clip(0.01) / 254
        zero = np.ceil(-low / step)
    weights, offsets = weights / step[:, None], offsets / step + zero

    def band(rows: slice) -> Array:
        top, bottom, _ = rows.indices(height)
        parts = row_bands(bottom - top, width)
        mixed = [mix(frames.block(slice(top + p.start, top + p.stop)), weights, offsets) for p in parts]
        return mixed[0] if len(mixed) == 1 else np.concatenate(mixed, axis=1)

    coding = Coding(basis, step.repeat(repeats), zero.repeat(repeats) / 255, table=table, ranges=ranges)
    return Relightable(width, height, coding, band)


def as_lrgb(ptm: Relightable, lamps: Array) -> Relightable:
    """One colour for each pixel of an RGB PTM, and a polynomial of luminance."""
    scale, bias = ptm.coding.scale[::3], ptm.coding.bias[::3]
    zeros, to_mean = np.float32(255) * bias.astype("f4"), (ptm_terms(lamps).mean(0) * scale).astype("f4")

    def band(rows: slice) -> Array:
        terms = ptm.band(rows)
        out = np.empty((3, *terms.shape[1:]), np.uint8)
        split_luminance(terms.reshape(6, -1, 3), zeros, to_mean, out.reshape(3, -1, 3))
        return out

    return replace(ptm, coding=Coding("ptm", np.r_[1, 1, 1, scale], np.r_[0, 0, 0, bias], True), band=band)


def _term_weights(basis: Basis, lamps: Array, nodes: Array, at_nodes: Array) -> Array:
    """Least squares, in which the interpolated frames settle whatever the lamps leave open."""
    at_lamps, on_grid = _TERMS[basis](lamps), _TERMS[basis](nodes)
    # High light counts most: so few terms cannot also follow the fall to darkness at the horizon.
    importance = nodes[:, 2] ** 6
    prior = on_grid.T * importance * _PRIOR_WEIGHT * len(lamps) / importance.sum()
    return np.linalg.solve(at_lamps.T @ at_lamps + prior @ on_grid, at_lamps.T + prior @ at_nodes)


def _by_pixel(sample: Array) -> Array:
    """3N × S floats, in the order that `mix` takes weights."""
    return sample.transpose(0, 2, 1).reshape(3 * len(sample), -1).astype(np.float32)


def _extremes(sample: Array, weights: Array) -> tuple[Array, Array]:
    weights, is_alike, ends = weights.astype(np.float32), weights.shape[1] == len(sample), []
    for start in range(0, sample.shape[1], 4096):
        part = sample[:, start : start + 4096]
        sums = weights @ (part.reshape(len(part), -1).astype(np.float32) if is_alike else _by_pixel(part))
        ends += [sums.min(1), sums.max(1)]
    return np.min(ends, axis=0).astype(float), np.max(ends, axis=0).astype(float)


def _principal_planes(
    lamps: Array, nodes: Array, at_nodes: Array, sample: Array, rare: Array
) -> tuple[Array, Array, Array, Array]:
    """The principal components of the pixels' colours over the grid: table, ranges, weights and offsets."""
    # Nodes count by the solid angle they stand for, and little where no lamp was near.
    gap = np.arccos((nodes @ lamps.T).max(1).clip(-1, 1))
    importance = np.abs(nodes).sum(1) ** 3 * (np.exp(-((gap / 0.25) ** 2)) + 0.01)
    root = np.sqrt(importance / importance.sum())[:, None]
    values = _by_pixel(sample)
    centre = values.mean(1, dtype=float)
    values -= centre[:, None].astype(np.float32)
    covariance = (values @ values.T).astype(float) / values.shape[1] + 1e-3 * np.eye(len(values))
    if rare.size:
        # Components keep what is common, so a few pixels of another colour must count for more than they are.
        unusual = _by_pixel(rare) - centre[:, None].astype(np.float32)
        covariance += _RARE_WEIGHT * (unusual @ unusual.T) / unusual.shape[1]
        values = np.hstack([values, unusual])
    reduce = np.kron(np.linalg.qr(root * at_nodes, mode="r"), np.eye(3))
    layers = min(MOST_LAYERS, len(reduce) // 3)
    variances, vectors = np.linalg.eigh(reduce @ covariance @ reduce.T)
    components = vectors.T[::-1][: 3 * layers] @ reduce
    variances = variances[::-1][: 3 * layers].clip(1e-9)
    spread = np.kron(at_nodes, np.eye(3))
    colours = spread @ (covariance @ components.T / variances) @ _into_jpeg_channels(components @ values)
    ranges = 127 / np.abs(colours).max(0).clip(1e-9)
    mean, rounded = (spread @ centre).round().clip(0, 255), (colours * ranges).round()
    # Solving against the table as stored makes up for its rounding.
    roots = root.repeat(3, axis=0)
    solve = np.linalg.pinv(roots * rounded / ranges, rcond=1e-6) * roots.T
    table = np.vstack([mean, rounded.T + 127]).reshape(3 * layers + 1, -1, 3)
    return table, ranges, solve @ spread, -solve @ mean


def _into_jpeg_channels(scores: Array) -> Array:
    """The matrix from planes to components that gives each of the strongest a layer's luminance.

    JPEG keeps luminance far better than chroma, and the weak components are enlarged to make up for that.
    """
    layers, spans = len(scores) // 3, np.ptp(scores, axis=1).clip(0.5)
    to_components = np.zeros((len(scores), len(scores)))
    for layer in range(layers):
        chosen = [layer, len(scores) - 2 * layer - 1, len(scores) - 2 * layer - 2]
        gains = np.r_[1, _CHROMA_SPAN * spans[layer] / spans[chosen[1:]]]
        to_components[chosen, 3 * layer : 3 * layer + 3] = np.linalg.inv(_YCC_TO_RGB * gains)
    return to_components
