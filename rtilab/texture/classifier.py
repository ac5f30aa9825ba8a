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
_SLANT_STEP = 10
_SLANT_RANGE = (15, 76)
# A lower light passes for a rougher finish, so a slant outside training must fit this much better.
_UNUSUAL_SLANT = 2.0


class Classifier:
    """For samples turned anticlockwise by `rotation` since training, or by an unknown angle."""

    def __init__(self, model: TextureModel, rotation: float | None = None) -> None:
        self._kind = model.header.options.discriminant
        self._usual_slants = model.slants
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

    def find_light(self, features: Array, tilt: float | None, slant: float | None) -> tuple[float, float]:
        """The likeliest tilt (0 to 180°) and slant, of those that are not given."""
        tilts = [self._turn + each for each in HALF_CIRCLE] if tilt is None else [tilt]
        usual = self._usual_slants[len(self._usual_slants) // 2]
        near = usual if slant is None else slant
        if slant is None:
            # A wrong slant changes the contrast in every direction, and so hardly moves the best tilt.
            rough = tilts[self._fits(features, [(each, usual) for each in tilts]).argmax()]
            near, slant = self._find_slant(features, rough)
        if tilt is None:
            fits = self._fits(features, [(each, near) for each in tilts])
            best = int(fits.argmax())
            place = best + _peak(fits.take([best - 1, best, best + 1], mode="wrap"))
            tilt = float(round(self._turn + place * _STEP) % 180)
        return tilt, slant

    def _find_slant(self, features: Array, tilt: float) -> tuple[float, float]:
        """The best of the slants tried, and the peak beside it."""
        usual = self._usual_slants
        lower = np.arange(usual[0] - _SLANT_STEP, _SLANT_RANGE[0], -_SLANT_STEP)[::-1].tolist()
        higher = np.arange(usual[-1] + _SLANT_STEP, _SLANT_RANGE[1], _SLANT_STEP).tolist()
        slants = [*lower, *usual, *higher]
        fits = self._fits(features, [(tilt, each) for each in slants])
        best = int((fits - _UNUSUAL_SLANT * ~np.isin(slants, usual)).argmax())
        # On real samples the peak wanders, so a ring's one slant is kept as it is.
        if [slants[best]] == usual or not 0 < best < len(slants) - 1:
            return slants[best], slants[best]
        place = best + _peak(fits[best - 1 : best + 2])
        return slants[best], float(np.interp(place, range(len(slants)), slants).round())


def _peak(values: Array) -> float:
    """Where, from -1 to 1, the parabola through three values is highest."""
    before, middle, after = values
    return float(np.clip((after - before) / max(2 * (2 * middle - before - after), 1e-12), -1, 1))
