"""Lay one visit over another, by what does not depend on the lights: the curvature and the albedo."""

from dataclasses import dataclass

import cv2
import numpy as np

from rtilab.condition.visit import Visit
from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError

SEARCH_SIDE = 800
LEAST_AGREEMENT = 0.4
"""The share of the detail in both visits that must match for them to be of one object."""
LEAST_OVERLAP = 0.1
_PATCHES = 12
_MOST_FEATURES = 2500


@dataclass(frozen=True, eq=False)
class Pose:
    """Where each pixel of the first visit lies in the other."""

    places: Array
    """H × W × 2: x and y."""
    matrix: Array
    """2 × 3: the turn, scale and shift that come nearest to `places`."""
    agreement: float

    @property
    def turn(self) -> float:
        """Anticlockwise, in radians."""
        (a, b), (c, d) = self.matrix[:, :2]
        return float(np.arctan2(b - c, a + d))

    @property
    def zoom(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self.matrix[:, :2]))))

    def warped(self, layer: Array, interpolation: int = cv2.INTER_CUBIC) -> Array:
        """A map of the other visit, in the first one's pixels; 0 where it has none."""
        return cv2.remap(layer, self.places, None, interpolation)

    def covered(self, shape: tuple[int, ...]) -> Array:
        """Which pixels lie within the other visit, whose maps have this shape."""
        return self.warped(np.ones(shape, np.uint8), cv2.INTER_NEAREST) > 0

    def turned(self, vectors: Array, sense: int = 1) -> Array:
        """Normals or light directions of the first visit, along the last axis, as they are in the other."""
        cos, sin = np.cos(self.turn), sense * np.sin(self.turn)
        return np.asarray(vectors @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]], vectors.dtype))

    def turned_back(self, vectors: Array) -> Array:
        return self.turned(vectors, -1)


def register(first: Visit, other: Visit) -> Pose:
    """Refuses visits that do not show the same object."""
    (fixed, to_fixed), (moving, to_moving) = _detail(first, SEARCH_SIDE), _detail(other, SEARCH_SIDE)
    guesses = [np.eye(2, 3), *_initial_transforms(fixed, moving)]
    best = max(guesses, key=lambda guess: _agreement(fixed, _warped(moving, guess, fixed.shape)))
    matrix = (np.linalg.inv(to_moving) @ np.vstack([best, [0, 0, 1]]) @ to_fixed)[:2]
    # Refining needs the same size of detail in both.
    zoom = np.sqrt(abs(np.linalg.det(matrix[:, :2])))
    fixed, moving = _detail(first, blur=max(1 / zoom, 1))[0], _detail(other, blur=max(zoom, 1))[0]
    grid = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in first.shape[::-1])))
    pose = Pose(cv2.transform(grid, matrix), matrix, 0)
    for reach in (4, 8, 16):
        grid += _drift(fixed, pose.warped(moving, cv2.INTER_LINEAR), reach)
        pose = Pose(cv2.transform(grid, matrix), matrix, 0)
    agreement = _agreement(fixed, pose.warped(moving))
    if agreement < LEAST_AGREEMENT:
        raise RtilabError(
            f"{other.planes.stack.path} does not show the same object as {first.planes.stack.path}, or too "
            f"little of it: at best {agreement:.0%} of the detail matches"
        )
    return Pose(pose.places, matrix, agreement)


def _detail(visit: Visit, side: int | None = None, blur: float = 1) -> tuple[Array, Array]:
    """Curvature and albedo, each of about unit contrast; and the 3 × 3 matrix to their pixels."""
    shrink = min(side / max(visit.shape), 1) if side else 1
    normals, albedo = (
        cv2.resize(layer, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        for layer in (visit.normals, visit.albedo)
    )
    curvature = np.gradient(normals[..., 0], axis=1) - np.gradient(normals[..., 1], axis=0)
    level = albedo / (albedo + np.float32(0.05 * np.percentile(albedo[::4, ::4], 95) + 1e-9))
    layers = []
    # The normals of a black backdrop are noise.
    for layer, least in ((curvature * level**2, 0.002), (np.log(1 / (1.001 - level)), 0.01)):
        band = cv2.GaussianBlur(layer, (0, 0), blur) - cv2.GaussianBlur(layer, (0, 0), 5 * blur)
        layers.append(np.tanh(band / max(float(np.percentile(abs(band[::3, ::3]), 90)), least)))
    offset = (shrink - 1) / 2
    return np.dstack(layers), np.array([[shrink, 0, offset], [0, shrink, offset], [0, 0, 1]])


def _initial_transforms(fixed: Array, moving: Array) -> list[Array]:
    """The poses that most features agree on. Spheres and a scale that stayed put may supply the first."""
    finder, pairs = cv2.SIFT.create(_MOST_FEATURES), []
    for channel in range(2):
        (here, descriptors), (there, others) = (
            finder.detectAndCompute((each[..., channel] * 127 + 128).astype(np.uint8), None)
            for each in (fixed, moving)
        )
        if min(len(here), len(there)) > 1:
            pairs += [
                (here[best.queryIdx].pt, there[best.trainIdx].pt)
                for best, second in cv2.BFMatcher().knnMatch(descriptors, others, k=2)
                if best.distance < 0.8 * second.distance
            ]
    matches, guesses = np.array(pairs, np.float32), list[Array]()
    while len(matches) >= 4 and len(guesses) < 3:
        matrix, fits = cv2.estimateAffinePartial2D(matches[:, 0].copy(), matches[:, 1].copy(), maxIters=20000)
        if matrix is None or not 0.1 < np.hypot(*matrix[0, :2]) < 10:
            break
        guesses.append(matrix)
        matches = matches[fits.ravel() == 0]
    return guesses


def _warped(image: Array, matrix: Array, shape: tuple[int, ...]) -> Array:
    return cv2.warpAffine(image, matrix, shape[1::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def _pooled(layer: Array, patches: int) -> Array:
    return cv2.resize(layer, (patches, patches), interpolation=cv2.INTER_AREA)


def _agreement(fixed: Array, moved: Array) -> float:
    """The share of the detail that lies in patches where the curvature or the albedo correlates."""
    is_shared = moved.any(axis=2, keepdims=True)
    if is_shared.mean() < LEAST_OVERLAP:
        return 0
    both, own, theirs = (_pooled(each * is_shared, _PATCHES) for each in (fixed * moved, fixed**2, moved**2))
    detail = np.sqrt(own * theirs) + 1e-9
    return float(np.average((both / detail).max(axis=2) > 0.6, weights=detail.sum(axis=2)))


def _drift(fixed: Array, moved: Array, patches: int) -> Array:
    """What parallax, the lens or a warped panel leave: Lucas and Kanade's step, for whole patches."""
    down, right = np.gradient((fixed + moved) / 2, axis=(0, 1))
    error = fixed - moved
    # What has changed has no say.
    weight = moved.any(axis=2, keepdims=True) / (1 + cv2.blur(error**2, (9, 9)) / np.float32(0.1))
    xx, xy, yy, xe, ye = (
        cv2.GaussianBlur(_pooled(weight * a * b, 2 * patches).sum(axis=2), (0, 0), 1)
        for a, b in ((right, right), (right, down), (down, down), (right, error), (down, error))
    )
    xx, yy = (each + 0.03 * (xx + yy).mean() + 1e-9 for each in (xx, yy))
    steps = np.dstack([yy * xe - xy * ye, xx * ye - xy * xe]) / (xx * yy - xy**2)[..., None]
    return np.asarray(cv2.resize(steps, fixed.shape[1::-1], interpolation=cv2.INTER_CUBIC))
