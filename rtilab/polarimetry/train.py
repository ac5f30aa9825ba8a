"""Train a model on a folder of materials."""

from collections.abc import Sequence

from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.core.outputs import check_file
from rtilab.core.progress import report
from rtilab.core.threads import serial_blas, thread_count
from rtilab.polarimetry.effort import FOREST_PIXELS, Effort
from rtilab.polarimetry.features import SUBSETS
from rtilab.polarimetry.fitting import fit_model
from rtilab.polarimetry.model import MuellerModel
from rtilab.polarimetry.options import Options
from rtilab.polarimetry.samples import Materials, Samples, gather


def read_samples(materials: Materials, options: Options) -> Samples:
    angle = materials.usual_angle() if options.phase_angle is None else options.phase_angle
    samples = gather(
        materials.images(angle), options.seed, SUBSETS[options.elements].elements, options.wavelengths
    )
    if len(samples.classes) < 2 and not samples.has_normal.any():
        raise RtilabError(f"{materials.folder} has one material and no normals, so there is nothing to learn")
    return samples


def train_mueller(
    folder: PathLike,
    out: PathLike | None = None,
    *,
    method: str | None = None,
    elements: str | None = None,
    wavelengths: str | Sequence[float] | None = None,
    phase_angle: float | str | None = None,
    seed: int | None = None,
) -> MuellerModel:
    """Learn materials from a subfolder for each, and normals from the images that have true ones.

    `method` is `network` or the paper's `forest`. `elements` and `wavelengths` restrict what the model sees.
    """
    seen = {"elements": elements, "wavelengths": wavelengths, "phase_angle": phase_angle}
    options = validated(Options, {"method": method, "seed": seed, **seen})
    if out:
        check_file(out, "model")
    samples = read_samples(Materials(folder), options)
    effort = Effort(pixels=FOREST_PIXELS if options.method == "forest" else None, threads=thread_count())
    report("Training", 0, 1)
    with serial_blas:
        model = fit_model(samples, options.method, options.elements, options.seed, effort)
    if out:
        model.save(out)
    return model
