"""Every analysis, for the command line and batches. A new one is a module and a line here."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from rtilab.core.analysis import Analysis

# Modules are named and not imported, so that a command loads only its own.
ANALYSES = {
    "segment": ("segment.api:SEGMENT", "Sort a stack's pixels into materials."),
    "normals": ("shape.api:NORMALS", "Find which way each pixel faces, with its albedo and uncertainty."),
    "height": ("shape.api:HEIGHT", "Integrate the normals into a height map, as .tif or .x3p."),
    "export": ("relight.export:EXPORT", "Make a relightable image: a web folder, .rti or .ptm."),
    "cracks": ("condition.cracks:CRACKS", "Find cracks, pits and lifted flakes in the relief."),
    "compare": ("report.comparison:COMPARE", "Map what changed in colour, gloss or relief between visits."),
    "report": ("report.api:REPORT", "Write one web page, with a movable light, the classes and the record."),
    "figure": ("publish.views:FIGURE", "Draw one view with its legend and scale bar, as .png, .pdf or .svg."),
    "outlines": (
        "publish.outlines:OUTLINES",
        "Trace a map's classes, cracks or changes, as .geojson or .svg.",
    ),
    "archive": ("publish.archive:ARCHIVE", "Pack the frames, lights, record and results as a BagIt deposit."),
    "verify": ("stack.verify:VERIFY", "Check that a capture or deposit is whole and every checksum holds."),
    "topo params": ("topography.parameters:PARAMETERS", "Measure the ISO 25178 parameters of a height map."),
    "topo classify": ("topography.classify:CLASSIFY", "Name the finish of height maps."),
    "texture classify": ("texture.classify:CLASSIFY", "Label the textures in single photographs."),
    "mueller classify": ("polarimetry.classify:CLASSIFY", "Map materials, normals and heights."),
}


def load_analysis(name: str) -> "Analysis":
    module, _, attribute = ANALYSES[name][0].partition(":")
    return cast("Analysis", getattr(import_module(f"rtilab.{module}"), attribute))
