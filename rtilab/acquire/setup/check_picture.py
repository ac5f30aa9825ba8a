"""A picture from which a person can tell whether a calibration is right."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rtilab.acquire.setup.measure import Measurement
from rtilab.core.arrays import Array
from rtilab.stack.encoding import to_display
from rtilab.stack.lights import angles
from rtilab.stack.pictures import brightened
from rtilab.stack.pixels import as_rgb
from rtilab.stack.spheres.highlights import TRUSTED, SphereView

SIDE = 640
MOST_SPHERES = 4
PAPER, GRID, OUTLINE, GOOD, DOUBTFUL = "#101318", "#6b7685", "#ffe14d", "#3fe0a0", "#ff5555"


class _Panel:
    def __init__(self, title: str, picture: Array | None = None) -> None:
        self.image = Image.new("RGB", (SIDE, SIDE), PAPER)
        self.zoom = 1.0
        if picture is not None:
            self.zoom = SIDE / max(picture.shape)
            size = [max(round(side * self.zoom), 1) for side in picture.shape[::-1]]
            self.image.paste(
                Image.fromarray(as_rgb(picture)).resize((size[0], size[1]), Image.Resampling.BILINEAR)
            )
        self.draw, self._font = ImageDraw.Draw(self.image), ImageFont.load_default(13)
        self.write(6 + 4j, title, "white")

    def place(self, point: complex) -> complex:
        return (point + 0.5 + 0.5j) * self.zoom - (0.5 + 0.5j)

    def ring(self, centre: complex, radius: float, ink: str) -> None:
        self.draw.circle((centre.real, centre.imag), radius, outline=ink)

    def write(self, point: complex, text: str, ink: str) -> None:
        self.draw.text((point.real, point.imag), text, ink, self._font, stroke_width=1, stroke_fill="black")

    def mark(self, point: complex, label: int, confidence: float) -> None:
        ink = GOOD if confidence >= TRUSTED else DOUBTFUL
        self.ring(point, 4, ink)
        self.write(point + 5, str(label), ink)


def _sphere_panel(view: SphereView, labels: list[int]) -> _Panel:
    sphere = view.sphere
    panel = _Panel(f"circle {sphere.x:.1f},{sphere.y:.1f},{sphere.radius:.1f}", to_display(view.picture))
    panel.ring(
        panel.place(complex(view.in_picture(sphere.centre))),
        sphere.radius / view.factor * panel.zoom,
        OUTLINE,
    )
    for point, label, confidence in zip(
        view.in_picture(view.highlights), labels, view.confidence, strict=True
    ):
        panel.mark(panel.place(point), label, confidence)
    return panel


def _dome_panel(measured: Measurement, labels: list[int], listed: Array | None) -> _Panel:
    panel = _Panel("from above; lines start at the listed directions" if listed is not None else "from above")
    middle, per_degree = SIDE / 2 * (1 + 1j), SIDE / 215

    def points(directions: Array) -> Array:
        azimuth, elevation = angles(directions)
        return np.asarray(middle + (90 - elevation) * per_degree * np.exp(-1j * np.radians(azimuth)))

    for elevation in (0, 30, 60):
        panel.ring(middle, (90 - elevation) * per_degree, GRID)
        panel.write(middle + (90 - elevation) * per_degree + 3, f"{elevation}°", GRID)
    ends = points(measured.lights.directions)
    for start, end in zip(ends if listed is None else points(listed), ends, strict=True):
        panel.draw.line((start.real, start.imag, end.real, end.imag), OUTLINE)
    confidence = np.ones(len(ends)) if measured.confidence is None else measured.confidence
    for mark in zip(ends, labels, confidence, strict=True):
        panel.mark(*mark)
    return panel


def check_picture(measured: Measurement, labels: list[int], listed: Array | None) -> Array:
    """The frame with the spheres ringed, the lights from above, and each sphere with its highlights."""
    frame = _Panel("mean frame", brightened(measured.overview))
    for view in measured.views:
        small = view.sphere.enlarged(1 / measured.factor)
        frame.ring(frame.place(small.centre), small.radius * frame.zoom, OUTLINE)
    panels = [frame, _dome_panel(measured, labels, listed)]
    panels += [_sphere_panel(view, labels) for view in measured.views[:MOST_SPHERES]]
    columns = 3 if len(panels) == 3 else 2
    sheet = Image.new("RGB", (columns * SIDE, -(-len(panels) // columns) * SIDE), PAPER)
    for number, panel in enumerate(panels):
        sheet.paste(panel.image, (number % columns * SIDE, number // columns * SIDE))
    return np.array(sheet)
