"""The paper's experiments. Each gives the rows of one table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from rtilab.core.threads import thread_map
from rtilab.polarimetry.effort import USUAL, Efforts
from rtilab.polarimetry.features import SUBSETS
from rtilab.polarimetry.model import MATERIALS, NORMALS
from rtilab.polarimetry.samples import Materials, Samples, gather, usable_pixels
from rtilab.polarimetry.trials import Score, Trial

K = TypeVar("K")
Rows = list[dict[str, Any]]
GROWING_TESTS = 8
TABLE_ANGLES = (10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0, 80.0)
METHODS = {"default": "network", "forest": "forest"}


def run_all(trials: Mapping[K, Trial], task: str) -> dict[K, Score]:
    return dict(zip(trials, thread_map(Trial.run, trials.values(), task), strict=True))


class Experiments:
    def __init__(self, samples: Samples, efforts: Efforts, seed: int) -> None:
        self.samples, self.efforts, self.seed = samples, efforts, seed
        self.shaped = {
            samples.classes[i]: samples.labels == i for i in np.unique(samples.labels[samples.has_normal])
        }
        self.blocked = self._blocked(samples)
        lot = np.random.default_rng(seed).random(len(samples))
        # The paper keeps a tenth, and a fifth of the bottom half, for validation. Nothing here is tuned.
        self.splits = {
            "blocked": self.blocked,
            "random": replace(self.blocked, training=lot < 0.7, test=lot >= 0.8),
            "halves": replace(
                self.blocked,
                training=~samples.in_top_half & (lot < 0.8),
                test=samples.in_top_half,
                tasks=MATERIALS,
            ),
        }

    def _blocked(self, samples: Samples) -> Trial:
        return Trial(samples, ~samples.on_odd_block, samples.on_odd_block, self.efforts.series, self.seed)

    def all_materials(self) -> dict[tuple[str, str], Score]:
        """By model and split."""
        efforts = {"forest": self.efforts.main, "default": USUAL}
        trials = {
            (model, split): replace(trial, method=METHODS[model], effort=effort)
            for model, effort in efforts.items()
            for split, trial in self.splits.items()
        }
        trials["default", "blocked"] = replace(trials["default", "blocked"], is_also_varied=True)
        return run_all(trials, "All materials")

    def single_material(self) -> Rows:
        trials = {
            (name, split): self.splits[split].only(NORMALS, own, own)
            for name, own in self.shaped.items()
            for split in ("blocked", "random")
        }
        scores = run_all(trials, "Single materials")
        return [
            {"material": name} | {f"forest_{s}": scores[name, s].normal_error for s in ("blocked", "random")}
            for name in self.shaped
        ]

    def leave_one_out(self) -> Rows:
        shaped = self.shaped if len(self.shaped) > 1 else {}
        trials = {
            (name, model): replace(self.blocked, training=~own, test=own, method=method, tasks=NORMALS)
            for name, own in shaped.items()
            for model, method in METHODS.items()
        }
        scores = run_all(trials, "Leaving one out")
        return [{"material": name} | {m: scores[name, m].normal_error for m in METHODS} for name in shaped]

    def growing(self) -> Rows:
        """The same test materials throughout, and two orders of adding materials."""
        if len(self.shaped) < 2:
            return []
        rng, names = np.random.default_rng(self.seed), list(self.shaped)

        def pixels_of(chosen: Any) -> Any:
            return np.any([self.shaped[names[index]] for index in chosen], 0)

        tested = pixels_of(rng.permutation(len(names))[:GROWING_TESTS])
        # Thinned beforehand, so that each material brings the same pixels to every forest.
        learnt = self.blocked.training & self.samples.has_normal
        thinned = learnt & (rng.random(len(learnt)) * learnt.sum() < (self.efforts.subsets.pixels or np.inf))
        trial = replace(self.blocked, training=thinned, effort=self.efforts.subsets)
        trials = {
            (number, count, names[order[count - 1]]): trial.only(NORMALS, pixels_of(order[:count]), tested)
            for number, order in enumerate([rng.permutation(len(names)) for _ in range(2)], 1)
            for count in range(1, len(names) + 1)
        }
        return [
            {"order": number, "materials": count, "added": added, "tested": name, "normal_error_rad": error}
            for (number, count, added), score in run_all(trials, "Growing the training set").items()
            for name, error in score.normal_errors.items()
        ]

    def subset(self, elements: str, channel: int | None) -> Trial:
        samples = self.samples if channel is None else self.samples.at_wavelength(channel)
        return replace(self.blocked, samples=samples, elements=elements, effort=self.efforts.subsets)

    def subsets(self, alone: int) -> Rows:
        """Every subset at all wavelengths, and at the wavelength with the index `alone`."""
        wavelengths = self.samples.geometry.wavelengths_nm
        choices = [None, alone] if len(wavelengths) > 1 else [None]
        trials = {(name, channel): self.subset(name, channel) for channel in choices for name in SUBSETS}
        rows = []
        for (name, channel), score in run_all(trials, "Subsets").items():
            used = list(wavelengths) if channel is None else [wavelengths[channel]]
            frames = SUBSETS[name].frames * len(used)
            rows.append({"elements": name, "wavelengths_nm": used, "frames": frames, **score.row()})
        return rows

    def phase_angles(self, materials: Materials) -> Rows:
        """Only on the pixels that are lit at every angle, or a wider angle would score on fewer."""
        angles = [
            angle
            for angle in sorted(materials.stored_angles() or TABLE_ANGLES)
            if not materials.lacking(angle)
        ]
        if len(angles) < 2:
            return []
        geometry, regions = self.samples.geometry, dict[Any, Any]()
        for angle in angles:
            for name, images in materials.images(angle).items():
                for image in images:
                    here = geometry.model_copy(update={"phase_angle": angle})
                    channels = here.channels_in(image.description, image.name, "the rest")
                    usable = usable_pixels(image, channels, SUBSETS["full"].elements)
                    regions[name, usable.shape] = usable & regions.get((name, usable.shape), True)
        if not all(region.any() for region in regions.values()):
            return []

        def score(angle: float) -> dict[str, Any]:
            samples = gather(
                materials.images(angle), self.seed, wavelengths=geometry.wavelengths_nm, regions=regions
            )
            return {"phase_angle": angle, **self._blocked(samples).run().row()}

        return thread_map(score, angles, "Phase angles")
