"""A class's colour, gloss and roughness, in a conservator's terms."""

import colorsys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.encoding import srgb_to_linear, to_display
from rtilab.stack.lights import halfway
from rtilab.stack.planes import Raster

ROUGHNESSES = np.geomspace(0.02, 0.4, 16)
GLOSSES = np.append(np.arange(0, 0.9, 0.05), [0.9, 0.94, 0.97, 1])
POWERS = np.geomspace(0.4, 3, 16)
PALEST, MOST_BRIGHTENING = 0.35, 6
SHADOW_COSINE, FEWEST_IN_CELL, GAMMA = 0.25, 20, 2.2
# Gloss can be told from paint only if the lights meet the surface both near and far from the mirror angle.
NEAREST_HALF_ANGLE, LEAST_HALF_ANGLE_SPAN = 20, 12
# Further out, light that has bounced and the sheen at grazing angles outweigh any highlight.
FURTHEST_HALF_ANGLE = 41
# Each word holds below its number.
GLOSS_WORDS = {"matte": 0.15, "satin": 0.35, "semi-gloss": 0.6, "glossy": np.inf}
GREY_WORDS = {"black": 0.15, "dark grey": 0.4, "grey": 0.65, "light grey": 0.9, "white": np.inf}
HUE_WORDS = {"red": 30, "orange": 57, "yellow": 85, "green": 180, "cyan": 210, "blue": 275, "purple": 361}


@dataclass(frozen=True)
class Appearance:
    colour: str
    """sRGB, as the class would photograph under a lamp overhead."""
    gloss: float | None
    """The share of the light in the mirror direction that is highlight, from 0 to 1."""
    roughness: float | None
    """The width of the highlight, as GGX alpha. None for a matte surface."""
    peak: float = 1.0
    """A pixel's brightest value over its mean, which tells a glint too faint to count as gloss."""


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


def _lobe(alpha: Array, half_angles: Array) -> Array:
    """The GGX distribution, scaled to 1 at its peak."""
    heights: Array = (alpha**2 / (np.cos(np.radians(half_angles)) ** 2 * (alpha**2 - 1) + 1)) ** 2
    return heights


def _misfits(signals: Array, directions: Array) -> Array | None:
    """GLOSSES × ROUGHNESSES: how badly each explains the median light at each pair of angles, to the lamp
    and to the mirror. The matte part may be any power of the cosine. None if the angles are too few.
    """
    from rtilab.shape.solver import solve

    normals = solve(signals, directions).normals
    facing, mirrored = directions @ normals.T, halfway(directions) @ normals.T
    is_lit = (facing > SHADOW_COSINE) & (mirrored > np.cos(np.radians(FURTHEST_HALF_ANGLE)))
    half_angles, facing = np.degrees(np.arccos(mirrored[is_lit].clip(-1, 1))), facing[is_lit]
    cells = (half_angles / 2).astype(np.uint8) * 10 + (np.arccos(facing.clip(0, 1)) / 0.2).astype(np.uint8)
    sizes, samples = np.bincount(cells, minlength=1), np.stack([signals[is_lit], facing, half_angles])
    groups = np.split(samples[:, np.argsort(cells, kind="stable")], sizes.cumsum()[:-1], axis=1)
    if not (groups := [group for group in groups if group.shape[1] >= FEWEST_IN_CELL]):
        return None
    levels, cosines, angles = np.array([np.median(group, axis=1) for group in groups]).T
    span = np.ptp(np.percentile(half_angles, [5, 95]))
    if angles.min() > NEAREST_HALF_ANGLE or span < LEAST_HALF_ANGLE_SPAN:
        return None
    matte = cosines ** POWERS[:, None, None, None] * (1 - GLOSSES[:, None, None])
    model = np.log(matte + GLOSSES[:, None, None] * _lobe(ROUGHNESSES[:, None], angles) + 1e-3)
    misses = np.log(levels.clip(1e-3 * levels.max() + 1e-12)) - model
    weights = sizes[sizes >= FEWEST_IN_CELL] ** 0.25
    weights /= weights.sum()
    return np.asarray(np.sqrt((misses - (misses @ weights)[..., None]) ** 2 @ weights).min(axis=0))


def _least_gloss(misfits: Array) -> int:
    by_gloss = misfits.min(axis=1)
    return int(np.argmax(by_gloss <= 1.15 * by_gloss.min() + 0.01))


def _fit_lobe(signals: Array, directions: Array) -> tuple[float | None, float | None]:
    """The least gloss that explains the light, and its roughness."""
    if (misfits := _misfits(signals, directions)) is None:
        return None, None
    least = _least_gloss(misfits)
    if GLOSSES[least] >= GLOSS_WORDS["matte"]:
        # Linear frames that were read as sRGB bend the normals, which feigns a broad highlight.
        undone = _misfits(signals.clip(0) ** np.float32(1 / GAMMA), directions)
        if undone is not None and GAMMA * undone[0].min() <= misfits[least].min():
            least = 0
    gloss, alpha = float(GLOSSES[least]), float(ROUGHNESSES[misfits[least].argmin()])
    return round(gloss, 2), round(alpha, 2) if gloss >= GLOSS_WORDS["matte"] else None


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
    peak = float(np.mean(signals.max(axis=0)) / max(signals.mean(), 1e-9))
    return Appearance(f"#{bytes(rgb).hex()}", gloss, roughness, peak)


def described(looks: Sequence[Appearance]) -> list[str]:
    """Colour and gloss in words, with one or two more where several classes would have the same."""
    light = srgb_to_linear(np.array([list(bytes.fromhex(look.colour[1:])) for look in looks]) / 255)
    # Stacks are exposed for their highlights, which leaves even pale surfaces dark.
    shown = to_display(light * np.clip(PALEST / (light.max() + 1e-9), 1, MOST_BRIGHTENING))
    descriptions = [
        _colour_word(rgb) + ("" if look.gloss is None else f", {_word(GLOSS_WORDS, look.gloss)}")
        for rgb, look in zip(shown, looks, strict=True)
    ]
    for shared, count in Counter(descriptions).items():
        alike = [index for index, each in enumerate(descriptions) if each == shared]
        if count > 1:
            for index, words in zip(alike, _comparisons([looks[index] for index in alike]), strict=True):
                descriptions[index] = f"{shared} ({words})" if words else shared
    return descriptions


def _comparisons(looks: Sequence[Appearance]) -> list[str]:
    """Each one's rank in the quality that sets them furthest apart, in steps that can just be seen."""
    red, green, blue = np.array([list(bytes.fromhex(look.colour[1:])) for look in looks], float).T
    gloss, roughness = np.array([[look.gloss, look.roughness] for look in looks], float).T
    qualities = {
        ("darker", "lighter"): (red + 2 * green + blue) / 4 / 6,
        ("greener", "redder"): (red - green) / 3,
        ("bluer", "yellower"): ((red + green) / 2 - blue) / 4,
        ("duller", "glossier"): gloss / 0.06,
        ("smoother", "rougher"): np.log(roughness) / 0.3,
    }
    gaps = {words: np.nan_to_num(np.diff(np.sort(values)).min()) for words, values in qualities.items()}
    if max(gaps.values()) < 0.5:
        qualities["duller", "glossier"] = peaks = np.array([look.peak for look in looks])
        gaps["duller", "glossier"] = np.diff(np.sort(peaks)).min() / 0.03
    low, high = words = max(gaps, key=gaps.__getitem__)
    if not gaps[words]:
        return [""] * len(looks)
    ranks = np.argsort(np.argsort(qualities[words]))
    if len(looks) == 2:
        return [words[rank] for rank in ranks]
    middle = [f"{rank + 1} of {len(looks)} from {low} to {high}" for rank in range(1, len(looks) - 1)]
    return [[f"{low[:-1]}st", *middle, f"{high[:-1]}st"][rank] for rank in ranks]
