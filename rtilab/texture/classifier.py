"""Train a discriminant for one light from simulated samples, and find the light of a photograph."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import thread_map
from rtilab.texture.discriminant import Discriminant, Gaussian
from rtilab.texture.gabor import FEATURES, is_blank
from rtilab.texture.model import TextureModel
from rtilab.texture.simulation import HALF_CIRCLE, Simulation

# Beforehand, how likely each other rotation is beside that of training. Samples that differ only in the
# direction of their lay are then still told apart.
_TURNED = 0.1
_STEP = HALF_CIRCLE[1]
_CELLS = 4096


class Classifier:
    """For samples turned anticlockwise by `rotation` since training, or by an unknown angle."""

    def __init__(self, model: TextureModel, rotation: float | None = None) -> None:
        self._kind = model.header.options.discriminant
        self._samples = list(map(Simulation, model.labels, model.surfaces))
        self._turn, self._other_turns = (0.0, HALF_CIRCLE[1:]) if rotation is None else (rotation, ())
        self.under = lru_cache(64)(self._train)
        """The discriminant for a tilt and a slant."""
        self._rough = cache(self._train_roughly)

    def _fit(
        self, kind: str, tilt: float, slant: float, spread: float, usual: Callable[[Simulation], Gaussian]
    ) -> Discriminant:
        def poses(sample: Simulation) -> list[Gaussian]:
            turned = (sample.sketch(tilt, slant, turn, spread) for turn in self._other_turns)
            return [usual(sample), *(replace(each, weight=_TURNED) for each in turned)]

        described = thread_map(poses, self._samples, "Rendering the samples")
        return Discriminant([each for sample in described for each in sample], kind)

    def _train(self, tilt: float, slant: float) -> Discriminant:
        return self._fit(
            self._kind, tilt, slant, 2 * _STEP, lambda each: each.in_full(tilt, slant, self._turn)
        )

    def _train_roughly(self, tilt: float, slant: float) -> Discriminant:
        return self._fit(
            "linear", tilt, slant, _STEP, lambda each: each.sketch(tilt, slant, self._turn, _STEP)
        )

    def _fits(self, features: Array, lights: Sequence[tuple[float, float]]) -> Array:
        """How well each light's renderings explain the features."""
        blank = is_blank(features)
        textured = np.flatnonzero(~blank | blank.all())
        cells = features.reshape(FEATURES, -1)[:, textured[:: 1 + len(textured) // _CELLS]]
        scores = np.array([self._rough(*light).log_likelihoods(cells).max(axis=0) for light in lights])
        # Cells that no class explains, such as borders, must not outvote the rest.
        return np.asarray(np.sort(scores)[:, scores.shape[1] // 4 :].mean(axis=1, dtype=float))

    def find_light(self, features: Array, tilt: float | None, slants: Sequence[float]) -> tuple[float, float]:
        """The likeliest tilt (0 to 180°) unless it is given, and slant in the span of `slants`."""
        if tilt is not None and len(slants) == 1:
            return tilt, slants[0]
        tilts = [self._turn + each for each in HALF_CIRCLE] if tilt is None else [tilt]
        fits = self._fits(features, [(each, slant) for slant in slants for each in tilts]).reshape(
            len(slants), -1
        )
        row, best = divmod(int(fits.argmax()), len(tilts))
        slant = slants[row]
        if len(slants) >= 3:
            centre = min(max(row, 1), len(slants) - 2)
            place = centre + _peak(fits[centre - 1 : centre + 2, best])
            slant = float(np.interp(place, range(len(slants)), slants).round())
        if tilt is None:
            place = best + _peak(fits[row].take([best - 1, best, best + 1], mode="wrap"))
            tilt = float(round(self._turn + place * _STEP) % 180)
        return tilt, slant


def _peak(values: Array) -> float:
    """Where, from -1 to 1, the parabola through three values is highest."""
    before, middle, after = values
    return float(np.clip((after - before) / max(2 * (2 * middle - before - after), 1e-12), -1, 1))
