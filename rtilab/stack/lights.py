"""Light geometry. x is right, y up, z towards the camera; angles are in degrees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from rtilab.core.arrays import Array

UNKNOWN = "none"


def direction(azimuth: ArrayLike, elevation: ArrayLike) -> Array:
    """Unit vectors, along a new last axis."""
    around, up = np.broadcast_arrays(np.radians(azimuth), np.radians(elevation))
    return np.stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)], axis=-1)


def angles(directions: Array) -> tuple[Array, Array]:
    """Azimuth (0 to 360) and elevation of unit vectors."""
    x, y, z = np.moveaxis(directions, -1, 0)
    return np.degrees(np.arctan2(y, x)).round(9) % 360, np.degrees(np.arcsin(np.clip(z, -1, 1)))


def rings(directions: Array, gap: float = 3.0) -> list[Array]:
    """Indices of the lights, grouped from low to high wherever the elevation jumps by `gap`."""
    elevation = angles(directions)[1]
    order = np.argsort(elevation, kind="stable")
    return [np.sort(ring) for ring in np.split(order, np.flatnonzero(np.diff(elevation[order]) > gap) + 1)]


def display_order(directions: Array) -> Array:
    """Ring by ring from the lowest, and round each by azimuth."""
    azimuth = angles(directions)[0]
    return np.concatenate([ring[np.argsort(azimuth[ring], kind="stable")] for ring in rings(directions)])


def spread_order(directions: Array) -> list[int]:
    """An order in which each light is the one least crowded by those before it."""
    crowding = np.zeros(len(directions))
    order: list[int] = []
    for _ in directions:
        order.append(chosen := int(crowding.round(6).argmin()))
        crowding += 1 / (1.001 - directions @ directions[chosen])
        crowding[chosen] = np.inf
    return order


@dataclass(frozen=True, eq=False)
class Lights:
    """One light per frame."""

    directions: Array
    """N × 3 unit vectors from the image centre to the lamps."""
    source: str = "given"
    """Where the directions came from, for a result's record."""
    distances_mm: Array | None = None
    """From the image centre to each lamp, when the dome's size is known."""
    gains: Array | None = None
    """Relative brightness of each lamp, when measured."""
    falloff: Array | None = None
    """N × 5, when measured: each lamp lights a flat card in proportion to exp(c · (u, v, u², uv, v²)).

    u runs right and v up from the image centre, in units of half the frame's width.
    """
    exposures: Array | None = None
    """How much light the camera took in for each frame, relative to the usual, where the EXIF differs."""

    @classmethod
    def unknown(cls, count: int) -> "Lights":
        return cls(np.tile([0.0, 0, 1], (count, 1)), UNKNOWN)

    @property
    def are_one(self) -> bool:
        return self.are_known and bool((self.directions == self.directions[0]).all())

    def without_directions(self) -> "Lights":
        return replace(self, directions=self.unknown(len(self)).directions, source=UNKNOWN, distances_mm=None)

    @property
    def are_known(self) -> bool:
        """If not, every direction is overhead and means nothing."""
        return self.source != UNKNOWN

    def __len__(self) -> int:
        return len(self.directions)

    def pick(self, indices: Sequence[int]) -> "Lights":
        per_light = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **{name: value[list(indices)] for name, value in per_light.items()})  # type: ignore[arg-type]


def halfway(directions: Array) -> Array:
    """The normal that mirrors each light into the camera."""
    sums = np.add(directions, [0, 0, 1])
    unit: Array = sums / np.linalg.norm(sums, axis=-1, keepdims=True)
    return unit
