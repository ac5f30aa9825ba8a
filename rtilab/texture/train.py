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
    """Recover the surface of each class's captures, to render it later under any light.

    Parameters
    ----------
    folder : path
        A subfolder for each class, which is a stack or holds several.
    out : path, optional
        The model file to write.
    roi : (x, y, width, height), optional
        Where the sample lies in every capture, in pixels from the top left corner.
    shrink : int, optional
        Make the frames this many times smaller. By default it is chosen from the samples.
    window : int, default 512
        The side of the central square that is learned from, in pixels after shrinking.
    discriminant : "quadratic" (default) or "linear"
        Whether each class has a covariance of its own.
    encoding : str, optional
        "srgb", "linear" or a gamma such as "2.2", in place of what the files say.

    Returns
    -------
    TextureModel
        For `classify_texture`.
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
