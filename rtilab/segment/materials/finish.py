"""Features of gloss alone. Gloss adds to the paint's light, so it is what a diffuse fit leaves over."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.materials.neighbours import pixel_pairs
from rtilab.shape.solver import solve
from rtilab.stack.lights import halfway
from rtilab.stack.planes import Raster

HALF_ANGLES = (3, 9, 15, 22, 30, 40)
BAND_WIDTH = 5
SHADOW_COSINE = 0.2


def _gloss_and_albedo(raster: Raster, floor: float) -> tuple[Array, Array]:
    signals = raster.signals.reshape(len(raster.signals), -1)
    surface = solve(signals, raster.lights.directions)
    facing = raster.lights.directions.astype(np.float32) @ surface.normals.T
    mirrored = halfway(raster.lights.directions).astype(np.float32) @ surface.normals.T
    off_mirror = np.degrees(np.arccos(mirrored.clip(-1, 1)))
    excess = (signals - surface.albedo * facing) / np.float32(floor)
    gloss = []
    for centre in HALF_ANGLES:
        weights = np.exp(-np.minimum(((off_mirror - centre) / BAND_WIDTH) ** 2, 30)) * (
            facing > SHADOW_COSINE
        )
        gloss.append((weights * excess).sum(axis=0) / (weights.sum(axis=0) + 0.01))
    return np.array(gloss, np.float32), surface.albedo / np.float32(floor)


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
    features: Array = np.arcsinh((gloss - np.outer(np.array(effect, np.float32), albedo)) / 8)
    return features.reshape(-1, *raster.signals.shape[1:])
