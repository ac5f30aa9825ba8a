"""A class's colour, gloss and roughness, in a conservator's terms."""

import colorsys
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.encoding import to_display
from rtilab.stack.lights import halfway
from rtilab.stack.planes import Raster

ROUGHNESSES = np.geomspace(0.04, 0.6, 24)
SHADOW_COSINE = 0.25
# Gloss can be told from paint only if the lights meet the surface both near and far from the mirror angle.
NEAREST_HALF_ANGLE, LEAST_HALF_ANGLE_SPAN = 20, 12
# Each word holds below its number.
GLOSS_WORDS = {"matte": 0.15, "satin": 0.35, "semi-gloss": 0.6, "glossy": np.inf}
GREY_WORDS = {"black": 0.15, "dark grey": 0.4, "grey": 0.65, "light grey": 0.9, "white": np.inf}
HUE_WORDS = {"red": 30, "orange": 57, "yellow": 85, "green": 180, "cyan": 210, "blue": 275, "purple": 361}


@dataclass(frozen=True)
class Appearance:
    colour: str
    """sRGB, as the class would photograph under a lamp overhead."""
    gloss: float | None
    """How much of the reflectance in the mirror direction is gone 45° from it, from 0 to 1."""
    roughness: float | None
    """The width of the highlight, as GGX alpha. None for a matte surface."""
    description: str


def _word(words: Mapping[str, float], value: float) -> str:
    return next(word for word, top in words.items() if value < top)


def _colour_word(rgb: Array) -> str:
    hue, saturation, value = colorsys.rgb_to_hsv(*(rgb / 255))
    if saturation < 0.15 or value < 0.1:
        return _word(GREY_WORDS, value)
    # Red lies on both sides of hue 0.
    word = _word(HUE_WORDS, (360 * hue + 15) % 360)
    if word == "orange" and value < 0.7:
        word = "brown"
    elif word == "orange" and saturation < 0.4:
        return "beige"
    return f"dark {word}" if value < 0.35 else f"pale {word}" if saturation < 0.3 and value > 0.6 else word


def _lobe(alpha: float, half_angles: Array) -> Array:
    """The GGX distribution, scaled to 1 at its peak."""
    heights: Array = (alpha**2 / (np.cos(np.radians(half_angles)) ** 2 * (alpha**2 - 1) + 1)) ** 2
    return heights


def _fit_lobe(signals: Array, directions: Array) -> tuple[float | None, float | None]:
    """Lambert plus one GGX lobe, fitted to the median reflectance at each angle from the mirror direction."""
    from rtilab.shape.solver import solve

    normals = solve(signals, directions).normals
    facing, mirrored = directions @ normals.T, halfway(directions) @ normals.T
    is_lit = facing > SHADOW_COSINE
    reflectance, facing = signals[is_lit] / facing[is_lit], facing[is_lit]
    steps = (np.degrees(np.arccos(mirrored[is_lit].clip(-1, 1))) / 2).astype(int)
    seen = np.flatnonzero(np.bincount(steps) >= max(8, len(steps) / 1000))
    if not len(seen) or 2 * seen[0] > NEAREST_HALF_ANGLE or 2 * np.ptp(seen) < LEAST_HALF_ANGLE_SPAN:
        return None, None
    levels, cosines = np.array(
        [[np.median(each[steps == step]) for step in seen] for each in (reflectance, facing)]
    )
    levels = levels.clip(1e-3 * levels.max() + 1e-12)
    fits = []
    for alpha in ROUGHNESSES:
        lobe = _lobe(alpha, 2 * seen + 1) / cosines
        terms = np.column_stack([np.ones(len(seen)), lobe]) / levels[:, None]
        diffuse, peak = parts = np.linalg.lstsq(terms, np.ones(len(seen)))[0].clip(0)
        fits.append(
            (
                np.sum((terms @ parts - 1) ** 2),
                peak * (1 - _lobe(alpha, np.array(45))) / (diffuse + peak + 1e-12),
                alpha,
            )
        )
    _, gloss, alpha = min(fits)
    return round(float(gloss), 2), round(float(alpha), 2) if gloss >= GLOSS_WORDS["matte"] else None


def appearance_of(pixels: Raster, primaries: Array, *, measure_gloss: bool) -> Appearance:
    """From a sample of one class's pixels."""
    signals, directions = pixels.signals.reshape(len(pixels.signals), -1), pixels.lights.directions
    if pixels.colour is None:
        linear = np.full(3, np.median(signals.mean(axis=0)))
    else:
        linear = np.median(pixels.colour.reshape(-1, 3), axis=0) @ primaries
    rgb = to_display(linear / max(float(directions[:, 2].mean()), 0.1))
    gloss, roughness = (
        _fit_lobe(signals, directions) if measure_gloss and len(directions) >= 6 else (None, None)
    )
    finish = [] if gloss is None else [_word(GLOSS_WORDS, gloss)]
    return Appearance(f"#{bytes(rgb).hex()}", gloss, roughness, ", ".join([_colour_word(rgb), *finish]))
