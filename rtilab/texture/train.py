"""Learn textures from a capture of each."""

from typing import Any

from rtilab.core.documents import validated
from rtilab.core.files import PathLike
from rtilab.core.outputs import check_file
from rtilab.core.progress import track
from rtilab.texture.model import Header, TextureModel
from rtilab.texture.options import TrainOptions
from rtilab.texture.samples import open_samples


def train_texture(folder: PathLike, out: PathLike | None = None, **choices: Any) -> TextureModel:
    """Recover the surface of each class's captures, and write the model to `out` if given.

    `folder` has a subfolder for each class, which is a stack or holds several. The central `window` pixels
    of `roi` are used, after making the frames `shrink` times smaller (default: chosen from the samples).

    `choices`: discriminant, window, shrink, roi, encoding, seed.
    """
    options = validated(TrainOptions, choices)
    if out is not None:
        check_file(out, "model")
    samples = open_samples(folder, options)
    surfaces = []
    for sample in track(samples.each, "Recovering surfaces", len(samples.each)):
        every = range(len(sample.stack))
        surfaces.append(sample.surface(sample.read(every, options.window, samples.factor), every))
    header = Header(
        classes=samples.classes, shrink=samples.factor, options=options, captures=samples.provenance()
    )
    model = TextureModel(header, surfaces, [sample.label for sample in samples.each], samples.notes)
    if out is not None:
        model.save(out)
    return model
