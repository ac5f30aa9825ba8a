"""Features of gloss alone. Gloss adds to the paint's light, so it is what a diffuse fit leaves over."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel
from rtilab.segment.materials.logarithms import take_logarithms
from rtilab.segment.materials.neighbours import pixel_pairs
from rtilab.shape.solver import solve
from rtilab.stack.lights import halfway
from rtilab.stack.planes import Raster

HALF_ANGLES = (3, 9, 15, 22, 30, 40)
BAND_WIDTH = 5
SHADOW_COSINE = 0.2
_TILE = 256


@kernel
def _mean_excess(
    signals: Array, normals: Array, albedo: Array, lamps: Array, halves: Array, gloss: Array
) -> None:
    """The light left over, averaged over the lamps near each of HALF_ANGLES from the mirror direction."""
    f = np.float32
    angle, excess, weight = np.empty(_TILE, f), np.empty(_TILE, f), np.empty(_TILE, f)
    totals = np.empty((len(gloss), _TILE), f)
    for start in range(0, len(albedo), _TILE):
        end = min(start + _TILE, len(albedo))
        xs, ys, zs, paint = (
            normals[0, start:end],
            normals[1, start:end],
            normals[2, start:end],
            albedo[start:end],
        )
        totals[:] = 0.01
        for lamp in range(len(lamps)):
            (lx, ly, lz), (hx, hy, hz), values = lamps[lamp], halves[lamp], signals[lamp, start:end]
            for i in range(len(xs)):
                facing = lx * xs[i] + ly * ys[i] + lz * zs[i]
                # The angle from its chord, and below the Gaussian as a power: these compile to SIMD.
                square = max(f(2) - f(2) * (hx * xs[i] + hy * ys[i] + hz * zs[i]), f(0))
                arc = np.sqrt(square) * (f(1) + square * (f(1 / 24) + square * f(3 / 640)))
                angle[i] = arc * f(180 / np.pi) if facing > f(SHADOW_COSINE) else f(180)
                excess[i] = values[i] - paint[i] * facing
            for band in range(len(gloss)):
                centre, sums, total = f(HALF_ANGLES[band]), gloss[band, start:end], totals[band]
                for i in range(len(xs)):
                    # The least weight keeps clear of denormal numbers, which are slow.
                    root = max(f(1) - (angle[i] - centre) ** 2 * f(1 / (256 * BAND_WIDTH**2)), f(0.88))
                    for _ in range(8):
                        root *= root
                    weight[i] = root
                for i in range(len(xs)):
                    sums[i] += weight[i] * excess[i]
                    total[i] += weight[i]
        for band in range(len(gloss)):
            sums, total = gloss[band, start:end], totals[band]
            for i in range(len(xs)):
                sums[i] /= total[i]


def _gloss_and_albedo(raster: Raster, floor: float) -> tuple[Array, Array]:
    signals = np.ascontiguousarray(raster.signals, np.float32).reshape(len(raster.signals), -1)
    directions = raster.lights.directions
    surface, gloss = solve(signals, directions), np.zeros((len(HALF_ANGLES), signals.shape[1]), np.float32)
    lamps, halves = (np.ascontiguousarray(each, np.float32) for each in (directions, halfway(directions)))
    _mean_excess(signals, np.ascontiguousarray(surface.normals.T), surface.albedo, lamps, halves, gloss)
    return gloss / np.float32(floor), surface.albedo / np.float32(floor)


def paint_effect(raster: Raster, inside: Array, floor: float) -> tuple[float, ...]:
    """Real paint is not quite diffuse. Its trace is fitted where neighbours differ most in albedo."""
    gloss, albedo = _gloss_and_albedo(raster, floor)
    here, there = pixel_pairs(inside, (4, 8), 20_000)
    gloss_steps, paint_steps = gloss[:, there] - gloss[:, here], albedo[there] - albedo[here]
    weights = np.ones(len(here))
    for _ in range(5):
        # The 1 leaves the features alone where the paint is all one: its small steps are then the gloss's.
        effect = gloss_steps @ (weights * paint_steps) / (weights @ (paint_steps**2 + 1) + 1e-9)
        misfit = np.linalg.norm(gloss_steps - np.outer(effect, paint_steps), axis=0)
        weights = 1 / (1 + (misfit / (np.median(misfit) + 1e-9)) ** 2) if len(here) else weights
    return tuple(effect.tolist())


def finish_features(raster: Raster, floor: float, effect: tuple[float, ...]) -> Array:
    gloss, albedo = _gloss_and_albedo(raster, floor)
    gloss = (gloss - np.outer(np.array(effect, np.float32), albedo)) / 8
    # The inverse hyperbolic sine, which NumPy computes slowly.
    take_logarithms((sizes := abs(gloss) + np.sqrt(gloss * gloss + 1)).reshape(-1), 0.0)
    features: Array = np.copysign(sizes, gloss)
    return features.reshape(-1, *raster.signals.shape[1:])
