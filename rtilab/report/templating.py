"""Fill the page's template. Everything that goes in is escaped."""

import os
from pathlib import Path
from typing import Any

from rtilab.core.templates import page_templates
from rtilab.core.text import printable
from rtilab.core.version import VERSION
from rtilab.report import curves
from rtilab.report.pictures import Pictures, jpeg_source
from rtilab.report.record import Record, as_text
from rtilab.segment.result import Segmentation
from rtilab.segment.spots import MOST_SPOTS
from rtilab.stack.subject import particulars


def fill_template(name: str, **values: Any) -> bytes:
    environment = page_templates("rtilab.report")
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "as_text": as_text,
        "css_text": lambda text: "".join(f"\\{ord(letter):06x}" for letter in printable(text)[:100]),
        "jpeg_source": jpeg_source,
        "rounded": _rounded,
    }
    page = environment.get_template(name).render(version=VERSION, particulars=particulars, **values)
    # A file name that is not valid Unicode must not cost the whole page.
    return page.encode(errors="replace")


def render_page(result: Segmentation, pictures: Pictures, record: Record, **findings: Any) -> bytes:
    """`findings` are the `cracks`, the `comparison` and the `remarks`."""
    return fill_template(
        "report.html",
        subject=record.subject,
        stack=result.stack,
        region=result.region,
        classes=result.classes,
        spots=result.spots,
        most_spots=MOST_SPOTS,
        **vars(pictures),
        charts=curves.signal_charts(result.classes, result.stack.lights.directions),
        chart_size=(curves.WIDTH, curves.HEIGHT),
        record=record,
        checks=list(dict.fromkeys(key for frame in record.frames for key in frame.checks)),
        settings={"Analysis": _analysis(result), **record.settings},
        **findings,
    )


def _rounded(value: float) -> str:
    """Three significant figures, without an exponent."""
    return f"{float(f'{value:.3g}'):,.10f}".rstrip("0").rstrip(".")


def _analysis(result: Segmentation) -> dict[str, str]:
    stack = result.stack
    # The page leaves this machine, so files go by their names alone.
    options = {key: value.name if isinstance(value, Path) else value for key, value in result.options}
    table = {
        "frames": f"{len(stack)} of {stack.info.layout}",
        "tone curve": stack.info.encoding.name,
        "corrections": ", ".join(stack.corrections),
        "light directions": stack.lights.source.replace(f"{stack.path.parent}{os.sep}", ""),
        "scale": f"{stack.scale_mm:.4g} mm per pixel" if stack.scale_mm else "not known",
        **{
            key: as_text(value) for key, value in options.items() if key not in ("format", "names", "anchors")
        },
    }
    return {key: value for key, value in table.items() if value}
