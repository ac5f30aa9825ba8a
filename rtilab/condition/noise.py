"""The noise of a comparison. Most of an object has not changed, so the differences show their own."""

from collections.abc import Sequence

import numpy as np

from rtilab.core.arrays import Array

LEAST_NOISE = {"hue": 0.012, "brightness": 0.016, "gloss": 0.016, "relief": 0.008}
"""Allows for cameras and lamps that drift between visits: in logarithms, and for relief in sines."""
# One kind of place may be this much noisier than the whole. Past that, it has more likely all changed.
_MOST_EXCESS = 6
_CLEAN_SPLIT = 6
_GRADES = (25, 50, 70, 85, 93, 97)
_SAMPLE = 40_000


def unchanged_part(hues: Sequence[Array], brightness: Array, gloss: Array, is_object: Array) -> Array:
    """Where to measure the noise: everywhere, unless a difference splits the object clean in two.

    Then half of it may have been cleaned, and the steady part is the one that kept its hue and gloss.
    """
    sample = np.flatnonzero(is_object)[:: 1 + np.count_nonzero(is_object) // _SAMPLE]
    splits = [(*_split(each.take(sample)), each) for each in (*hues, brightness, gloss)]
    separation, threshold, difference = max(splits, key=lambda split: split[0])
    if separation < _CLEAN_SPLIT:
        return np.ones_like(is_object)

    def drift(part: Array) -> float:
        own = sample[part.take(sample)]
        shift = sum(abs(float(np.median(each.take(own)))) for each in (*hues, gloss))
        # If both kept them, the larger is the steady one.
        return shift - 0.1 * len(own) / len(sample)

    return min(difference < threshold, difference >= threshold, key=drift)


def _split(values: Array) -> tuple[float, float]:
    """How many spreads lie between the two parts at Otsu's threshold, and that threshold."""
    if len(values := np.sort(values)) < 100:
        return 0, 0
    below = np.arange(len(values) // 8, len(values) * 7 // 8)
    cut = below[np.argmax(np.cumsum(values - values.mean())[below] ** 2 / below / (len(values) - below))]
    quartiles = np.array([np.percentile(part, [25, 50, 75]) for part in (values[:cut], values[cut:])])
    spread = max(np.ptp(quartiles, axis=1).max() / 1.35, LEAST_NOISE["brightness"])
    return float(np.ptp(quartiles[:, 1]) / spread), float(quartiles[:, 1].mean())


class Noise:
    def __init__(self, hazards: Sequence[Array], is_seen: Array, is_object: Array) -> None:
        """Each of `hazards` maps a cause of noise, such as slope. Its grades are measured apart."""
        self.overall: dict[str, float] = {}
        self._sample = np.flatnonzero(is_seen)[:: 1 + np.count_nonzero(is_seen) // _SAMPLE]
        self._on_object = is_object.take(self._sample)
        self._grades = [
            np.sum([each > edge for edge in np.percentile(each.take(self._sample), _GRADES)], 0, np.uint8)
            for each in hazards
        ]
        self._powers = [np.vander(np.linspace(-1, 1, side), 3, increasing=True) for side in is_seen.shape]

    def levelled(self, difference: Array) -> Array:
        """Without the smooth trend that exposure, white balance and the lamps' fall-off leave."""
        ys, xs = np.divmod(self._sample[self._on_object][::4], difference.shape[1])
        (down, across), is_quadratic = self._powers, np.add.outer(range(3), range(3)) <= 2
        terms = (down[ys, :, None] * across[xs, None])[:, is_quadratic]
        values, trend = difference[ys, xs], np.zeros((3, 3))
        errors = values - np.median(values)
        for _ in range(5):
            is_usual = abs(errors) <= 2.5 * np.median(abs(errors))
            trend[is_quadratic] = np.linalg.lstsq(terms[is_usual], values[is_usual])[0]
            errors = values - terms @ trend[is_quadratic]
        return np.asarray(difference - (down @ trend).astype("f4") @ across.T.astype("f4"))

    def scores(self, difference: Array, name: str, doubt: Array | float = 0) -> Array:
        """The size of a difference, in units of its noise and of any further `doubt`."""
        sizes = abs(difference)
        sampled = sizes.take(self._sample)
        overall = max(np.median(sampled[self._on_object]) / 0.6745, LEAST_NOISE[name])
        self.overall.setdefault(name, round(float(overall), 4))
        noise = np.full(sizes.shape, overall, np.float32)
        for grades in self._grades:
            spreads, members = np.zeros(len(_GRADES) + 1, np.float32), grades.take(self._sample)
            for grade in np.unique(members):
                spreads[grade] = min(
                    np.percentile(sampled[members == grade], 60) / 0.84, _MOST_EXCESS * overall
                )
            np.maximum(noise, spreads.take(grades), out=noise)
        return np.asarray(sizes / np.sqrt(noise**2 + doubt**2))
