"""Rough, matte finishes, and photographs of them with cast shadows and sensor noise."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, unknown
from rtilab.core.files import PathLike
from rtilab.stack.encoding import to_display
from rtilab.stack.images import write_png
from rtilab.stack.light_list import format_lp
from rtilab.stack.lights import direction

# Wavelength in pixels, width of the band of wavelengths (octaves), of directions (radians), and rms slope.
FINISHES = {
    "blasted": (5.0, 0.7, np.inf, 0.30),
    "brushed": (6.0, 0.8, 0.45, 0.30),
    "cast": (9.0, 0.9, np.inf, 0.30),
    "etched": (5.0, 0.7, np.inf, 0.19),
}
_SHADOW_PIXELS = 8


def finish_heights(finish: str, size: int = 256, seed: int = 0, rotation: float = 0) -> Array:
    """Heights in pixels. Each seed is another specimen, laid turned anticlockwise by `rotation` degrees."""
    if finish not in FINISHES:
        raise RtilabError(unknown("finish", finish, FINISHES))
    wavelength, octaves, fan, slope = FINISHES[finish]
    waves = np.fft.rfftfreq(size) - 1j * np.fft.fftfreq(size)[:, None]
    frequency = np.abs(waves) + 1e-9
    off_lay = np.cos(np.angle(waves) - np.radians(rotation))
    spectrum = np.exp(-0.5 * ((np.log2(frequency * wavelength) / octaves) ** 2 + (off_lay / fan) ** 2))
    noise = np.random.default_rng([seed, list(FINISHES).index(finish)]).normal(size=(size, size))
    heights = np.fft.irfft2(np.fft.rfft2(noise) * spectrum / frequency**2, (size, size))
    return np.asarray(heights * slope / np.sqrt(np.square(np.gradient(heights)).sum(axis=0).mean()))


def photograph(heights: Array, tilt: float, slant: float = 50, seed: int = 0) -> Array:
    """An 8-bit sRGB picture under one distant light."""
    x, y, z = direction(tilt, 90 - slant)
    down, across = np.gradient(heights)
    shading = np.maximum(z - across * x + down * y, 0) / np.sqrt(1 + across**2 + down**2)
    for step in range(1, _SHADOW_PIXELS):
        rows, columns = round(step * np.sin(np.radians(tilt))), round(step * np.cos(np.radians(tilt)))
        ray = heights + np.hypot(rows, columns) * z / max(np.hypot(x, y), 1e-6)
        shading[np.roll(heights, (rows, -columns), (0, 1)) > ray] = 0
    light = 0.6 * shading + 0.02
    rng = np.random.default_rng([seed, round(tilt) % 360, round(slant)])
    return to_display(light + rng.normal(size=light.shape) * np.sqrt(light / 5000))


def write_samples(
    folder: PathLike,
    tilts: Iterable[float] = range(0, 360, 30),
    slants: Sequence[float] = (50,),
    size: int = 256,
    seed: int = 0,
) -> Path:
    """A training folder: one capture of each finish, with a light at every tilt and slant."""
    lights = [(tilt, slant) for tilt in tilts for slant in slants]
    names = [f"{number:03d}.png" for number in range(len(lights))]
    for finish in FINISHES:
        (capture := Path(folder, finish)).mkdir(parents=True, exist_ok=True)
        heights = finish_heights(finish, size, seed)
        for name, (tilt, slant) in zip(names, lights, strict=True):
            write_png(capture / name, photograph(heights, tilt, slant, seed))
        directions = np.array([direction(tilt, 90 - slant) for tilt, slant in lights])
        (capture / "lights.lp").write_text(format_lp(names, directions))
    return Path(folder)


def write_montage(
    path: PathLike, tilt: float, slant: float = 50, rotation: float = 0, size: int = 256, seed: int = 1
) -> Array:
    """Photograph new specimens of the four finishes side by side, and return their true labels."""
    tiles = [photograph(finish_heights(name, size, seed, rotation), tilt, slant, seed) for name in FINISHES]
    write_png(Path(path), np.block([tiles[:2], tiles[2:]]))
    return np.kron([[1, 2], [3, 4]], np.ones((size, size))).astype(np.uint8)
