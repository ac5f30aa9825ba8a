"""Height maps of made-up surface finishes, to try `rtilab topo` without an instrument."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from scipy import fft

from rtilab.core.arrays import Array
from rtilab.core.files import PathLike

PIXEL_SIZE_UM = 1.0
Finish = Callable[[np.random.Generator, int], Array]


def _streaks(random: np.random.Generator, side: int, width: float, length: float, lay: float) -> Array:
    """Gaussian noise of unit variance, smoothed by `length` pixels along the lay and `width` across it."""
    v, u = -fft.fftfreq(2 * side)[:, None], fft.rfftfreq(2 * side)
    along, across = u * np.cos(lay) + v * np.sin(lay), v * np.cos(lay) - u * np.sin(lay)
    gain = np.exp(-2 * np.pi**2 * ((along * length) ** 2 + (across * width) ** 2))
    noise: Array = fft.irfft2(fft.rfft2(random.normal(size=(2 * side, 2 * side))) * gain)[:side, :side]
    return noise / float(noise.std())


def ground(random: np.random.Generator, side: int) -> Array:
    lay = random.uniform(0, np.pi)
    return 0.3 * _streaks(random, side, 1.2, 25, lay) + 0.3 * _streaks(random, side, 4, 60, lay)


def honed(random: np.random.Generator, side: int) -> Array:
    """Plateaus between two sets of grooves that cross."""
    lay = random.uniform(0, np.pi)
    grooves = [_streaks(random, side, 1.5, 50, lay + turn) for turn in (0, 0.8)]
    return 0.6 * np.minimum(np.minimum(*grooves), -0.7) + 0.05 * _streaks(random, side, 1, 1, 0)


def turned(random: np.random.Generator, side: int) -> Array:
    """The scallops of a round tool."""
    lay, feed = random.uniform(0, np.pi), random.normal(20, 0.5)
    y, x = np.indices((side, side))
    phase = (x * np.sin(lay) + y * np.cos(lay)) / feed % 1
    return 5 * (phase - 0.5) ** 2 + 0.1 * _streaks(random, side, 1, 20, lay)  # type: ignore[no-any-return]


def blasted(random: np.random.Generator, side: int, radius: float) -> Array:
    """A ground surface under craters with raised rims, of about `radius` pixels."""
    heights = 0.3 * ground(random, side)
    for _ in range(side * side // 150):
        size, centre = radius * random.lognormal(0, 0.25), random.uniform(0, side, 2)
        rows, columns = (slice(max(0, int(c - 2 * size)), min(side, int(c + 2 * size) + 1)) for c in centre)
        y, x = np.ogrid[rows, columns]
        distance = ((y - centre[0]) ** 2 + (x - centre[1]) ** 2) / size**2
        patch = heights[rows, columns]
        patch -= 0.7 * np.exp(-(distance**2)) * (patch - patch.mean())
        patch += 0.15 * size * (distance - 1) * np.exp(-1.5 * distance)
    return heights


FINISHES: dict[str, Finish] = {
    "blasted-coarse": partial(blasted, radius=6.0),
    "blasted-fine": partial(blasted, radius=5.0),
    "ground": ground,
    "honed": honed,
    "turned": turned,
}


def measure(finish: Finish, random: np.random.Generator, side: int = 192) -> Array:
    """One specimen in µm as an instrument gives it: tilted, bowed, noisy, and with points dropped."""
    y, x = np.indices((side, side)) / side - 0.5
    form = random.normal(0, 3) * x + random.normal(0, 3) * y + random.normal(0, 4) * x * x
    noise = random.normal(0, 0.01 * random.lognormal(0, 0.3), (side, side))
    heights = finish(random, side) * random.lognormal(0, 0.15) + form + noise
    return np.where(random.random((side, side)) < 0.002, np.nan, heights).astype(np.float32)


def write_height_samples(
    folder: PathLike, count: int = 10, side: int = 192, seed: int = 0, finishes: Iterable[str] = FINISHES
) -> None:
    """A subfolder for each finish, with `count` specimens as x3p files."""
    import x3pio

    random, step = np.random.default_rng(seed), PIXEL_SIZE_UM * 1e-6
    for name in finishes:
        Path(folder, name).mkdir(parents=True, exist_ok=True)
        for number in range(1, count + 1):
            metres = measure(FINISHES[name], random, side)[::-1] * 1e-6
            x3pio.write(Path(folder, name, f"{number:02}.x3p"), metres, x_scale=step, y_scale=step)
