"""Write the report of a stack."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from rtilab.condition.compare import compared, open_other_visit
from rtilab.condition.cracks import cracks_in
from rtilab.core.analysis import Flag, Result, input_files
from rtilab.core.arrays import Array
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.core.outputs import check_file, writing
from rtilab.publish.views import OtherVisit
from rtilab.relight.fitting import coverage_notes
from rtilab.report.pictures import make_pictures
from rtilab.report.record import opened_with_record
from rtilab.report.templating import render_page
from rtilab.segment.api import SEGMENT, read_and_segment
from rtilab.segment.options import AnalysisFile, Options
from rtilab.segment.result import Segmentation
from rtilab.shape.api import check_lights
from rtilab.stack.manifest import Subject
from rtilab.stack.options import StackOptions
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.stack import Stack

KIND = "report"
# Every WebGL 2 card in use takes textures this large, and nine of them stay within a laptop's memory.
MAX_SIDE = 4096
MIN_SIDE = 64


class ReportOptions(StackOptions, Options):
    name: Annotated[str | None, Flag("TEXT", "The object's name, as the title.", is_for_one_item=True)] = None
    notes: Annotated[str | None, Flag("TEXT", "Notes on the object.")] = None
    analysis: AnalysisFile = None
    size: Annotated[int, Flag("PIXELS", "The longest side of the viewer's picture (default 2400).")] = 2400
    compare: OtherVisit = None
    no_cracks: Annotated[bool, Flag("", "Leave out the search for cracks, which saves time.")] = False


class Report(dict[str, Any], Result):
    """A page, and as a dictionary the summary of what it shows."""

    def __init__(self, page: bytes, segmentation: Segmentation, notes: list[str]) -> None:
        super().__init__(segmentation.summary(), notes=notes, bytes=len(page))
        self.page, self.segmentation = page, segmentation

    @property
    def notes(self) -> list[str]:
        return list(self["notes"])

    def summary(self) -> dict[str, Any]:
        return dict(self)

    def figures(self) -> dict[str, object]:
        return self.segmentation.figures()

    def class_rows(self) -> list[dict[str, object]]:
        return self.segmentation.class_rows()

    def picture(self) -> Array:
        return self.segmentation.picture()

    def save(self, out: PathLike) -> None:
        with writing(out, KIND) as scratch:
            scratch.write_bytes(self.page)
        self["report"] = str(out)


def report_stack(stack: PathLike | Stack, out: PathLike, **options: Any) -> Report:
    """Write one web page about an object, which works offline. It shows the region that was segmented.

    Parameters
    ----------
    stack : path or Stack
        A capture folder, a folder of images or a light list.
    out : path
        The .html file to write.
    name, notes : str, optional
        The title and the paragraph under it. By default, those of the object's record.
    size : int, default 2400
        The most pixels along a side of the viewer's picture, from 64 to 4096.
    compare : path, optional
        Another visit, whose changes are drawn on this one.
    no_cracks : bool
        Leave out the search for cracks.
    **options
        Those of `open_stack`, and those of `segment_stack` that decide the region and the classes.

    Returns
    -------
    Report
        A dictionary that sums up what the page shows.
    """
    given, out = validated(ReportOptions, options), Path(out)
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise RtilabError(f"the report is one web page; give a file name that ends in .html, not {out}")
    if not MIN_SIDE <= given.size <= MAX_SIDE:
        raise RtilabError(f"the size is from {MIN_SIDE} to {MAX_SIDE} pixels, not {given.size}")
    stack, record = opened_with_record(
        stack, Subject(name=given.name or "", notes=given.notes or ""), given.reading()
    )
    others = [] if given.compare is None else [open_other_visit(given.compare, given)]
    choices = given.for_stack(stack, given.analysis)
    check_lights(stack)
    factor = factor_for_side(choices.region(stack.info)[2:], given.size)
    check_file(out, KIND, [*stack.files, *input_files(choices)])
    if choices.method == "materials":
        found, planes = read_and_segment(stack, choices, factor)
    else:
        # A JPEG's own grey differs slightly from its colours', and the classes must be those of `segment`.
        found = read_and_segment(stack, choices)[0]
        planes = Planes.read(stack, found.region, Layers(grey=not given.no_cracks, display=factor))
    cracks = None if given.no_cracks else cracks_in(planes, choices.inside(stack.info))
    planes.release_full_size()
    comparison = compared([found.stack, *others], choices, found) if others else None
    remarks = [*found.notes, *coverage_notes(planes.lights.directions)]
    findings = {"cracks": cracks, "changes": comparison}
    pictures = make_pictures(
        planes, found, {mode: each.label_map() for mode, each in findings.items() if each}
    )
    page = render_page(found, pictures, record, cracks=cracks, comparison=comparison, remarks=remarks)
    result = Report(page, found, [*record.problems, *remarks])
    result["cracks"], result["comparison"] = cracks and cracks.totals, comparison and comparison.totals()
    result.save(out)
    return result


REPORT = replace(
    SEGMENT, options=ReportOptions, run=report_stack, writes="FILE", name_in_batch=lambda _: "report.html"
)
