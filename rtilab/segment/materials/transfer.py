"""Fit a model's examples to another object's lights and exposure."""

from dataclasses import dataclass, replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.learning.label_maps import PALETTE
from rtilab.learning.scores import Confusion
from rtilab.segment.materials.classifier import Classifier, Maps, sample_classes
from rtilab.segment.materials.features import Describer, Recipe
from rtilab.segment.materials.learning import UNITS_PER_CLASS
from rtilab.segment.materials.metric import DEPTH
from rtilab.segment.materials.model import Lesson, MaterialModel
from rtilab.segment.materials.neighbours import pixel_pairs, thinned
from rtilab.segment.materials.units import FREEDOM, POWER
from rtilab.segment.slopes import apparent_normals
from rtilab.stack.lights import Lights, angles, direction
from rtilab.stack.planes import Raster

EXAMPLES_PER_CLASS, FITTED_PER_CLASS = 2000, 6000
# The exposures that are tried, in stops.
STOPS = np.arange(-4, 4.01, 1 / 6)
# An exposure whose mean log-likelihood is within this of the best might be the true one.
PLAUSIBLE = 0.7
# Each example is seen from this many sides, since the object may be turned.
TURNS = 24
# In log light: how far each lamp's strength may differ from the taught one's, under the same lights and under
# others; and how far any feature may.
SAME_LAMPS, OTHER_LAMPS, FEATURE_SCATTER = 0.01, 0.03, 0.015
# A class cannot be told here if this share of its examples is taken for another.
CONFUSED = 0.3
# Beside such a class, or under other lights, where examples are only a likeness: the least confidence of 255.
SURE = 238
# With this share of the values clipped, the examples must be clipped alike to tell the exposure.
MUCH_CLIPPING = 0.1


@dataclass(frozen=True, eq=False)
class Rule:
    """A classifier with the features that it takes."""

    describer: Describer
    classifier: Classifier
    present: Array
    """The label, from 1, of each of the classifier's classes."""
    gain: float = 1.0
    """The frames' exposure over the model's."""
    doubted: tuple[int, ...] = ()
    """Labels that cannot be told from others under these lights, or at another exposure that fits as well."""
    least_confidence: int = 0
    """Below this, a pixel is unknown."""
    prior: Array | None = None
    """K × H × W log odds, if the rule is for one picture alone."""

    def label(self, features: Array, inside: Array, count: int, *, is_open: bool) -> Maps:
        """If `is_open`, what is none of the `count` classes gets the label after the last."""
        maps = self.classifier.label(features, inside, mark_unknown=is_open, prior=self.prior)
        numbers = np.array([0, *self.present, count + 1], np.uint8)
        numbers[np.isin(numbers, self.doubted)] = count + 1
        labels = numbers[maps.labels]
        labels[inside & (maps.confidence < self.least_confidence)] = count + 1
        return replace(maps, labels=labels)


def lesson_of(raster: Raster, labels: Array) -> Lesson:
    chosen = sample_classes(labels, EXAMPLES_PER_CLASS)
    return Lesson(
        raster.points(*np.divmod(chosen, labels.shape[1])), labels.ravel()[chosen].astype(np.intp) - 1
    )


def exposed(pixels: Raster, gain: float) -> Raster:
    colour = None if pixels.colour is None else pixels.colour * np.float32(gain)
    return Raster(pixels.signals * np.float32(gain), colour, pixels.lights)


def _are_same(lights: Lights, others: Lights) -> bool:
    elevations = [np.sort(angles(each.directions)[1]) for each in (lights, others)]
    return len(lights) == len(others) and bool(abs(elevations[0] - elevations[1]).max() < 2)


def _relit(pixels: Raster, lights: Lights, rng: np.random.Generator) -> Raster:
    """Each lamp takes the values of a taught one nearby. Mixing several would blunt the highlights."""
    (azimuth, elevation), (taught_azimuth, taught_elevation) = map(
        angles, (lights.directions, pixels.lights.directions)
    )
    signals, sides = np.empty((len(lights), *pixels.signals.shape[1:]), np.float32), rng.random(TURNS)
    gap = abs(elevation[:, None] - taught_elevation).min(axis=1)
    heights, taught_heights = (each.directions[:, 2].clip(0.1) for each in (lights, pixels.lights))
    normals = apparent_normals(pixels.signals[:, 0], pixels.lights.directions)
    normals /= np.linalg.norm(normals, axis=0) + 1e-9
    for turn, side in enumerate(sides):
        around = (azimuth[:, None] + 360 * turn / TURNS - taught_azimuth + 180) % 360 - 180
        up = (elevation + gap * (side - 0.5))[:, None] - taught_elevation
        source = ((around * np.cos(np.radians(elevation))[:, None]) ** 2 + (4 * up) ** 2).argmin(axis=1)
        turned = direction(azimuth + 360 * turn / TURNS, elevation)
        new, old = (
            (each @ normals[:, turn::TURNS]).clip(0.1) for each in (turned, pixels.lights.directions[source])
        )
        signals[:, 0, turn::TURNS] = pixels.signals[source, 0, turn::TURNS] * (new / old).clip(0.3, 3)
    signals *= np.exp(
        rng.normal(0, SAME_LAMPS if _are_same(lights, pixels.lights) else OTHER_LAMPS, signals.shape)
    )
    colour = (
        None if pixels.colour is None else pixels.colour * np.float32(heights.mean() / taught_heights.mean())
    )
    return Raster(signals, colour, lights)


def _fitted(model: MaterialModel, raster: Raster, inside: Array, gain: float, white: float) -> Rule:
    recipe, rng = _at_gain(model.recipe, gain), np.random.default_rng(0)
    describer, features = Describer(recipe, raster.lights, model.usable_lights(raster.lights)), []
    for lesson in model.lessons:
        pixels = exposed(lesson.pixels, gain)
        # Gloss is described by angles from the mirror direction, which mean the same under any lights.
        own = Describer(recipe, pixels.lights) if recipe.by == "finish" else describer
        pixels = pixels if recipe.by == "finish" else _relit(pixels, raster.lights, rng)
        features.append(own.of_raster(replace(pixels, signals=np.minimum(pixels.signals, white)))[:, 0])
    labels = np.concatenate([lesson.classes for lesson in model.lessons]) + 1
    chosen = sample_classes(labels, FITTED_PER_CLASS)
    examples = np.concatenate(features, axis=1)[:, chosen]
    examples += rng.normal(0, FEATURE_SCATTER, examples.shape).astype(np.float32)
    if len((pairs := pixel_pairs(inside, (1,), 4000))[0]):
        # These frames may be noisier than those that taught the model.
        here, there = (
            describer.of_raster(raster.points(*np.divmod(at, inside.shape[1])))[:, 0] for at in pairs
        )
        sizes = abs(here - there).sum(axis=0)
        quiet = (here - there)[:, sizes <= np.median(sizes)]
        examples += quiet[:, rng.integers(0, quiet.shape[1], len(chosen))] / 2
    present, classes = np.unique(labels[chosen], return_inverse=True)
    classifier = Classifier.fit(examples, classes, UNITS_PER_CLASS)
    taken_for = classifier.units.classes[classifier.score(examples).winners]
    shares = Confusion.of(list(map(str, present)), classes, taken_for).shares * (1 - np.eye(len(present)))
    are_same = any(_are_same(raster.lights, lesson.pixels.lights) for lesson in model.lessons)
    is_confused = shares.max(axis=1) > CONFUSED
    least_confidence = 0 if are_same and not is_confused.any() else SURE
    return Rule(describer, classifier, present, gain, tuple(present[is_confused].tolist()), least_confidence)


def _at_gain(recipe: Recipe, gain: float) -> Recipe:
    return recipe.model_copy(update={"floor": recipe.floor * gain})


def _shifted(rule: Rule, gain: float) -> Rule:
    """For frames `gain` times as bright. With the floor raised alike, the levels' logarithms only shift."""
    describer, classifier = rule.describer.with_recipe(_at_gain(rule.describer.recipe, gain)), rule.classifier
    projection, linear, levels = (
        classifier.projection.copy(),
        classifier.linear_projection.copy(),
        describer.levels,
    )
    projection[:, -1] -= projection[:, :levels].sum(axis=1) * np.log(gain)
    linear[:, :levels] /= gain
    classifier = replace(classifier, projection=projection, linear_projection=linear)
    return Rule(describer, classifier, rule.present, rule.gain * gain)


def _trials(rule: Rule, pixels: Raster, stops: Array) -> tuple[Array, Array]:
    """At each exposure: how well the pixels fit, and their classes, with -1 for those that fit none."""
    fits, classes = [], []
    for stop in stops:
        trial = _shifted(rule, 2.0**stop)
        features, units = trial.describer.of_raster(pixels)[:, 0], trial.classifier.units
        scores, odd = trial.classifier.score(features), trial.classifier.odd_misfit
        least = -POWER * np.log(units.scales.max() * (1 + odd / FREEDOM))
        # Without the stretch, an exposure that sinks every pixel into the floor would fit best.
        stretch = trial.describer.log_stretch(features)
        fits.append(
            np.maximum(scores.evidence().max(axis=0), least).mean()
            + stretch.mean() * min(len(stretch), DEPTH)
        )
        classes.append(np.where(scores.misfits < odd, trial.classifier.units.classes[scores.winners], -1))
    return np.array(fits), np.array(classes)


def rule_for(model: MaterialModel, raster: Raster, inside: Array, white: float) -> Rule:
    """`white` is the level at which these frames clip."""
    pixels = raster.points(*np.divmod(thinned(np.flatnonzero(inside), 2000), inside.shape[1]))
    if model.fitted:
        rule = Rule(
            Describer(model.recipe, raster.lights), model.fitted.classifier, np.arange(len(model.names)) + 1
        )
    else:
        rule = _fitted(model, raster, inside, 1, np.inf)
    stops, (fits, classes) = STOPS, _trials(rule, pixels, STOPS)
    is_clipped = not model.fitted and (pixels.signals > 0.99 * white).mean() > MUCH_CLIPPING
    if is_clipped:
        stops = STOPS[fits.argmax()] + np.linspace(-0.5, 0.5, 13)
        trials = (
            _trials(_fitted(model, raster, inside, 2**each, white), pixels, np.zeros(1)) for each in stops
        )
        fits, classes = map(np.concatenate, zip(*trials, strict=True))
    # Where nothing fits at any exposure, the model's own is as good as any.
    best = int(np.argmax(fits - 0.01 * abs(stops)))
    rivals = classes[fits > fits[best] - PLAUSIBLE]
    is_changed = ((rivals != classes[best]) & (rivals >= 0)).any(axis=0)
    doubted = [k for k in np.unique(classes[best]) if k >= 0 and is_changed[classes[best] == k].mean() > 0.5]
    finer = stops[best] + np.linspace(-1 / 8, 1 / 8, 7) * (not is_clipped)
    gain = float(2 ** finer[np.argmax(_trials(rule, pixels, finer)[0] - 0.01 * abs(finer))])
    rule = _shifted(rule, gain) if model.fitted else _fitted(model, raster, inside, gain, white)
    return replace(rule, doubted=tuple(sorted({*rule.doubted, *rule.present[doubted].tolist()})))


def with_lesson(earlier: MaterialModel, fresh: MaterialModel) -> MaterialModel:
    """One model with the examples of both. Classes of one name are one class."""
    if earlier.fitted:
        raise RtilabError("that model is of format 1: apply it and save it again before teaching it more")
    [lesson], known = fresh.lessons, [name.casefold() for name in earlier.names]
    earlier.check(lesson.pixels.lights, fresh.recipe.has_colour)
    new = [index for index, name in enumerate(fresh.names) if name.casefold() not in known]
    known += [fresh.names[index].casefold() for index in new]
    classes = np.array([known.index(name.casefold()) for name in fresh.names])[lesson.classes]
    # The classes that both know tell how the two exposures compare.
    shared = (classes < len(earlier.names))[None]
    gain = rule_for(earlier, lesson.pixels, shared, np.inf).gain if shared.any() else 1
    return replace(
        earlier,
        lessons=(*earlier.lessons, replace(lesson, pixels=exposed(lesson.pixels, 1 / gain), classes=classes)),
        names=(*earlier.names, *(fresh.names[index] for index in new)),
        colours=(*earlier.colours, *[each for each in PALETTE if each not in earlier.colours][: len(new)]),
        aside=(*earlier.aside, *(fresh.aside[index] for index in new)),
    )
