"""Write the report of a stack."""

from pathlib import Path
from typing import Any

from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike, check_output_folder, replacing
from rtilab.relight.fitting import coverage_notes
from rtilab.report.pictures import make_pictures
from rtilab.report.record import read_record
from rtilab.report.templating import render_page
from rtilab.report.views import Views
from rtilab.segment.api import segment_stack
from rtilab.segment.options import stored_options
from rtilab.shape.api import check_lights
from rtilab.stack.opening import open_stack
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.region import region_in_frame
from rtilab.stack.stack import Stack

DEFAULT_SIDE = 2400
# Every WebGL 2 card in use takes textures this large, and nine of them stay within a laptop's memory.
MAX_SIDE = 4096
MIN_SIDE = 64


def report_stack(
    stack: PathLike | Stack,
    out: PathLike,
    *,
    name: str | None = None,
    notes: str | None = None,
    size: int | None = None,
    encoding: str | None = None,
    scale: float | None = None,
    **choices: Any,
) -> dict[str, Any]:
    """Write one HTML file that works offline, and return a summary of what it shows.

    `name` and `notes` replace those of a capture. The viewer's picture is at most `size` pixels a side.
    `choices` are as for `segment_stack`; the page shows the region that was segmented.
    """
    out, side = Path(out), DEFAULT_SIDE if size is None else size
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise RtilabError(f"the report is one web page; give a file name that ends in .html, not {out}")
    if not MIN_SIDE <= side <= MAX_SIDE:
        raise RtilabError(f"the size is from {MIN_SIDE} to {MAX_SIDE} pixels, not {side}")
    check_output_folder(out.parent)
    stack = open_stack(stack, encoding=encoding, scale=scale)
    check_lights(stack)
    roi = choices.get("roi") or (stored_options(stack.path).roi if stack.is_capture else None)
    region = region_in_frame(roi, stack.info.width, stack.info.height)
    views = Views(stack, region, factor_for_side(region[2:], side))
    result = segment_stack(views.tapped_stack(), **choices)
    record = read_record(stack, name, notes)
    remarks = [*result.notes, *coverage_notes(stack.lights.directions)]
    page = render_page(result, make_pictures(views, result), record, remarks)
    with replacing(out) as scratch:
        # A file name that is not valid Unicode must not cost the whole page.
        written = scratch.write_bytes(page.encode(errors="replace"))
    return result.summary() | {"notes": [*record.problems, *remarks], "report": str(out), "bytes": written}
