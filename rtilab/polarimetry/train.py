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
    """Learn materials, and normals from the images that have true ones.

    Parameters
    ----------
    folder : path
        A subfolder or a .pbsdf table for each material.
    out : path, optional
        The model file to write.
    method : "network" (default) or "forest"
        Small neural networks, or the paper's random forests.
    elements : str, default "full"
        The subset of the matrix that the model sees, such as "linear" or "diagonal".
    wavelengths : sequence of float, optional
        Those that the model sees, in nm. By default all.
    phase_angle : float, optional
        Degrees between the light and the camera. A .pbsdf table is rendered at it; 40 by default.
    seed : int, default 0
        Of the random choices.

    Returns
    -------
    MuellerModel
        For `classify_mueller`.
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
