"""Find mistakes in the options, which would fail every item alike.

The names come from the analyses' own signatures and models, so a new option needs no line here.
"""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError, unknown
from rtilab.stack.encoding import named_encoding
from rtilab.stack.region import parse_region

FILE_OPTIONS = ("mask", "model", "teach")
FOR_ONE_ITEM = ("save_model", "name")
"""Options that make no sense for many items at once."""
Options = dict[str, Any]


def _keywords(function: Callable[..., object]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]


def _common(options: Options, *names: str) -> None:
    valid = set(names).difference(FOR_ONE_ITEM)
    for name in options.keys() - valid:
        raise RtilabError(unknown("option", name, valid))
    if "encoding" in options:
        named_encoding(options["encoding"])
    if "roi" in options:
        parse_region(options["roi"])
    if not options.get("scale", 1) > 0:
        raise RtilabError(f"the scale is millimetres per pixel and must be above 0, not {options['scale']}")


def _among(options: Options, names: Iterable[str]) -> Options:
    return {name: options[name] for name in names if name in options}


def _format(options: Options, *valid: str) -> str:
    if (format := str(options.get("format", valid[0])).lower()) not in valid:
        raise RtilabError(unknown("format", format, valid))
    return format


def _model(options: Options) -> Path:
    if "model" not in options:
        raise RtilabError("give the model to classify with")
    return Path(options["model"])


def _segmenting(options: Options, function: Callable[..., object]) -> None:
    from rtilab.segment.methods import check_model
    from rtilab.segment.options import Options as Choices

    _common(options, *_keywords(function), *Choices.model_fields)
    validated(Choices, _among(options, Choices.model_fields))
    if "model" in options:
        check_model(_model(options))


def segment(options: Options) -> None:
    from rtilab.segment.api import segment_stack

    _segmenting(options, segment_stack)


def report(options: Options) -> None:
    from rtilab.report.api import report_stack

    _segmenting(options, report_stack)


def normals(options: Options) -> None:
    from rtilab.shape.api import compute_normals

    _common(options, *_keywords(compute_normals))


def height(options: Options) -> None:
    from rtilab.shape.api import compute_normals

    _common(options, *_keywords(compute_normals), "format")
    _format(options, "tif", "x3p")


def export(options: Options) -> None:
    from rtilab.relight.api import BASES, export_stack

    _common(options, *_keywords(export_stack))
    bases = BASES[_format(options, *BASES)]
    if (basis := str(options.get("basis", bases[0])).lower()) not in bases:
        raise RtilabError(unknown("basis", basis, bases))


def verify(options: Options) -> None:
    _common(options)


def topo_params(options: Options) -> None:
    from rtilab.topography.parameters import ParameterOptions
    from rtilab.topography.reading import Overrides

    _common(options, *ParameterOptions.model_fields, *Overrides.model_fields)
    for model in (ParameterOptions, Overrides):
        validated(model, _among(options, model.model_fields))


def topo_classify(options: Options) -> None:
    from rtilab.topography.model import TopographyModel, classify_topography
    from rtilab.topography.reading import Overrides

    _common(options, *_keywords(classify_topography), "model")
    validated(Overrides, _among(options, Overrides.model_fields))
    TopographyModel.load(_model(options))


def texture_classify(options: Options) -> None:
    from rtilab.texture.classify import classify_texture
    from rtilab.texture.model import load_texture_model
    from rtilab.texture.options import ClassifyOptions

    _common(options, *_keywords(classify_texture), "model")
    validated(ClassifyOptions, _among(options, ClassifyOptions.model_fields))
    load_texture_model(_model(options))


def mueller_classify(options: Options) -> None:
    from rtilab.polarimetry.model import MuellerModel

    _common(options, "model")
    MuellerModel.load(_model(options))
