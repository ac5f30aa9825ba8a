"""How hard training works."""

from typing import NamedTuple

# A hundred fully grown trees take about 3 kB for every pixel that they learn.
FOREST_PIXELS = 100_000


class Effort(NamedTuple):
    trees: int = 100
    steps: int = 7000
    pixels: int | None = None
    is_hasty: bool = False
    """A regressor's forks try few features, as a classifier's do: seven times as fast, and about as good."""
    threads: int = 1


class Efforts(NamedTuple):
    """Of an evaluation. The default model's scores on all materials never depend on them."""

    main: Effort
    subsets: Effort
    series: Effort


USUAL = Effort()
QUICK = Efforts(
    *(Effort(trees, 1000, pixels, True) for trees, pixels in [(40, 16_000), (12, 6000), (12, 3000)])
)
FULL = Efforts(*[Effort(pixels=FOREST_PIXELS)] * 3)
