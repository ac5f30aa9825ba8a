"""What differs between two registered visits by more than their noise."""

from dataclasses import dataclass

import cv2
import numpy as np

from rtilab.condition.appearance import Appearance, appearance_of
from rtilab.condition.noise import Noise, unchanged_part
from rtilab.condition.registration import Pose
from rtilab.condition.visit import Visit
from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.threads import thread_map

UNCHANGED, COLOUR, GLOSS, RELIEF = 1, 2, 3, 4
HIGH_THRESHOLD, LOW_THRESHOLD = 6.5, 3.5
"""Hysteresis: how many times the noise a change must reach in `FEWEST_PIXELS`, and all over."""
FEWEST_PIXELS = 16
_DARK, _BLACK = 0.02, 0.0005
"""Shares of the object's white."""


@dataclass(frozen=True, eq=False)
class Changes:
    """Maps of the first visit."""

    kinds: Array
    """0 where not compared, else `UNCHANGED`, `COLOUR`, `GLOSS` or `RELIEF`."""
    strengths: Array
    """In units of the noise."""
    exposure: float
    """Of the other visit, over the first's."""
    noise: dict[str, float]
    drifts: dict[str, float]
    """How much hue and gloss differ all over, which is not mapped. In logarithms."""
    appearance: Appearance
    """Of the other visit."""


def find_changes(first: Visit, other: Visit, pose: Pose, inside: Array, suspect: Array) -> Changes:
    """`suspect` marks what had changed by an earlier visit, which must not pass for noise as it spreads."""
    albedo = pose.warped(other.albedo, cv2.INTER_LINEAR)
    white, other_white = (float(np.percentile(each[inside], 95)) + 1e-6 for each in (first.albedo, albedo))
    level, other_level = _smooth(first.albedo / white), _smooth(albedo / other_white)
    is_dark = np.maximum(level, other_level) < _DARK
    # Pure black where the other visit shows a surface is a border that was padded or masked.
    has_both = (is_dark | (np.minimum(level, other_level) > _BLACK)) & pose.covered(other.shape)
    is_compared = inside & (cv2.erode(has_both.view("u1"), np.ones((11, 11), "u1"), borderValue=(0,)) > 0)
    if not (is_seen := is_compared & ~is_dark).any():
        raise RtilabError("the visits have no lit area in common within the region")
    is_stable = is_seen if suspect[is_seen].mean() > 0.9 else is_seen & ~suspect
    is_object = is_stable & (level >= np.percentile(level[is_stable], 90) / 6)
    exposure = float(np.median((albedo[is_object] + 1e-6) / (first.albedo[is_object] + 1e-6)))

    limits = min(1, 1 / exposure), _DARK * white / 2
    before, warped = (
        appearance_of(first, 1, *limits),
        map(pose.warped, appearance_of(other, exposure, *limits)),
    )
    # What is not seen must not bleed into what is.
    after = Appearance(*(np.where(is_seen, *pair) for pair in zip(warped, before, strict=True)))
    bends = (pose.turned_back(pose.warped(other.normals)) - first.normals)[..., :2] * is_seen[..., None]
    texture, moved = _fine_relief(first.normals[..., :2]), _fine_relief(bends)
    roughness = np.minimum(_amplitude(texture), _amplitude(texture + moved))
    hazards = [roughness, _smooth(1 - first.normals[..., 2]), _smooth(first.uncertainty), -level]
    differences = thread_map(_smooth, [*(after[i] - before[i] for i in range(4)), *cv2.split(bends)])
    red, blue, far, near = differences[:4]
    is_object &= (is_steady := unchanged_part((red, blue), far, near - far, is_object))
    noise = Noise(hazards, is_stable & is_steady, is_object)
    offsets = [float(np.median(each[is_object])) for each in (red, blue, far, near - far)]

    colour, gloss, is_gloss = _colour_and_gloss(before, after, differences, noise, is_object)
    relief = noise.scores(_amplitude(moved), "relief")
    strengths = np.maximum.reduce([colour, gloss, relief]) * is_seen
    # New relief upsets the other measures, and new gloss the colour.
    signs = [relief > HIGH_THRESHOLD, is_gloss, colour > LOW_THRESHOLD, relief > LOW_THRESHOLD]
    kinds = np.select(signs, [RELIEF, GLOSS, COLOUR, RELIEF], GLOSS)
    drifts = {"hue": round(float(np.hypot(offsets[0], offsets[1])), 3), "gloss": round(abs(offsets[3]), 3)}
    exposure *= float(np.exp(offsets[2]))
    return Changes(_patches(strengths, kinds, is_compared), strengths, exposure, noise.overall, drifts, after)


def _colour_and_gloss(
    before: Appearance, after: Appearance, differences: list[Array], noise: Noise, is_object: Array
) -> tuple[Array, Array, Array]:
    """The scores of both, and where the highlight itself has changed."""
    red, blue, far, near, *bent = thread_map(noise.levelled, differences)
    # Cast shadows differ with the lights. They show as scatter, and as normals that disagree.
    scatter = _smooth(np.maximum(before.scatter, after.scatter))
    doubt = np.hypot(*bent) + 0.35 * np.maximum(scatter - 1.5 * np.median(scatter[is_object]), 0)
    # Where only one visit had a light that the surface mirrors, the other says little of its gloss.
    unmatched = np.maximum(_smooth(abs(after.miss - before.miss)) - 0.06, 0) / 0.15
    hue = np.hypot(noise.scores(red, "hue", doubt / 5), noise.scores(blue, "hue", doubt / 5))
    colour = np.maximum(hue, noise.scores(far, "brightness", doubt))
    gloss = noise.scores(near - far, "gloss", doubt + unmatched * abs(near - far))
    # A darker paint under the same varnish has more gloss for its brightness, but the same highlight.
    highlight = np.expm1(near) - np.exp(_smooth(before.far - before.near)) * np.expm1(far)
    return colour, gloss, (gloss > LOW_THRESHOLD) & (noise.scores(highlight, "gloss") > LOW_THRESHOLD)


def _smooth(layer: Array) -> Array:
    """The median ignores the thin lines that edges leave, and keeps the border of a patch in place."""
    return cv2.GaussianBlur(cv2.medianBlur(layer, 5), (0, 0), 1.5)


def _fine_relief(slopes: Array) -> Array:
    """Without the broad bends that near or misplaced lamps feign."""
    return cv2.subtract(cv2.GaussianBlur(slopes, (0, 0), 1), cv2.GaussianBlur(slopes, (0, 0), 6))


def _amplitude(slopes: Array) -> Array:
    return cv2.GaussianBlur(cv2.magnitude(slopes[..., 0], slopes[..., 1]), (0, 0), 2)


def _patches(strengths: Array, kinds: Array, is_compared: Array) -> Array:
    """Connected changes that are sure somewhere, each pixel of the kind that prevails around it."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    # Smoothing spreads a strong change, so its border lies where it has fallen to a share of its height.
    is_core = strengths > np.maximum(LOW_THRESHOLD, 0.4 * cv2.dilate(strengths, disc, iterations=2))
    is_likely = cv2.bitwise_and(
        cv2.morphologyEx((strengths > LOW_THRESHOLD).view(np.uint8), cv2.MORPH_OPEN, disc),
        cv2.morphologyEx(is_core.view(np.uint8), cv2.MORPH_CLOSE, disc, iterations=2),
    )
    count, owners = cv2.connectedComponents(is_likely)
    is_sure = np.bincount(owners[strengths > HIGH_THRESHOLD], minlength=count) >= FEWEST_PIXELS
    is_changed = is_sure.take(owners.astype(int)) & (owners > 0)
    marks = ((is_changed & (kinds == kind)).astype(np.float32) for kind in (COLOUR, GLOSS, RELIEF))
    votes = [cv2.blur(each, (21, 21))[is_changed] for each in marks]
    patches = is_compared.astype(np.uint8)
    patches[is_changed] = COLOUR + np.argmax(votes, axis=0)
    return patches
