"""A two-metal coin with a portrait, a legend and some corrosion, lying on felt."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from scipy.interpolate import CubicSpline

from rtilab.core.arrays import Array
from rtilab_simulators.scenes.scene import Canvas, Material, Scene

FELT = Material("felt", (0.035, 0.045, 0.10), roughness=0.9)
SILVER = Material("silver", (0.20, 0.20, 0.21), (0.70, 0.70, 0.70), 0.33)
BRASS = Material("brass", (0.26, 0.16, 0.035), (0.80, 0.56, 0.18), 0.36)
VERDIGRIS = Material("verdigris", (0.09, 0.27, 0.20), roughness=0.8)

RADIUS, CORE = 0.92, 0.60
LEGEND = "RTILAB · LUX EX OMNI PARTE · MMXXVII · "
# A head facing left, from the brow down the face, round the neck and over the crown.
PROFILE = [
    (-0.20, 0.30), (-0.255, 0.19), (-0.265, 0.12), (-0.258, 0.085), (-0.30, 0.01), (-0.338, -0.055),
    (-0.31, -0.08), (-0.272, -0.09), (-0.285, -0.135), (-0.255, -0.153), (-0.272, -0.175), (-0.248, -0.21),
    (-0.255, -0.27), (-0.20, -0.30), (-0.10, -0.275), (-0.075, -0.35), (-0.115, -0.46), (0.02, -0.47),
    (0.24, -0.38), (0.185, -0.25), (0.18, -0.12), (0.28, 0.0), (0.325, 0.16), (0.25, 0.34), (0.08, 0.43),
    (-0.10, 0.40),
]  # fmt: skip


def _outline(canvas: Canvas, points: list[tuple[float, float]]) -> Array:
    closed = np.array([*points, points[0]])
    curve = CubicSpline(np.arange(len(closed)), closed, bc_type="periodic")(np.linspace(0, len(points), 400))
    image = Image.new("L", canvas.shape[::-1])
    pixels = curve * [canvas.unit, -canvas.unit] + np.array(image.size) / 2
    ImageDraw.Draw(image).polygon(pixels.ravel().tolist(), fill=1)
    return np.array(image, bool)


def _portrait(canvas: Canvas) -> Array:
    x, y = canvas.x, canvas.y

    def bump(centre_x: float, centre_y: float, across: float, up: float) -> Array:
        shape: Array = np.exp(-(((x - centre_x) / across) ** 2) - ((y - centre_y) / up) ** 2)
        return shape

    head = _outline(canvas, PROFILE)
    depth = np.asarray(ndimage.distance_transform_edt(head)) / canvas.unit
    face = 0.012 * bump(-0.12, -0.07, 0.1, 0.1) - 0.016 * bump(-0.195, 0.075, 0.055, 0.032)
    face += 0.011 * bump(-0.19, 0.07, 0.026, 0.011) - 0.007 * bump(-0.235, -0.152, 0.04, 0.007)
    face += 0.018 * bump(0.06, -0.005, 0.04, 0.065) - 0.02 * bump(0.052, -0.005, 0.018, 0.036)
    face -= 0.008 * bump(0.0, -0.26, 0.12, 0.035)
    is_hair = y + 0.72 * x > 0.115 + 0.015 * np.sin(40 * x)
    locks = 0.008 + 0.002 * np.sin(130 * np.hypot(x - 0.2, y - 0.42) + 2 * canvas.noise(0.1))
    return canvas.blur(head * (0.006 + 0.045 * (1 - np.exp(-depth / 0.07)) + face + is_hair * locks), 0.004)


def _legend(canvas: Canvas, radius: Array, angle: Array) -> Array:
    """The text is drawn on a strip, which is then wrapped round the ring."""
    font = ImageFont.load_default(48)
    strip = Image.new("L", (round(font.getlength(LEGEND)), 60))
    ImageDraw.Draw(strip).text((0, 30), LEGEND, fill=255, font=font, anchor="lm", stroke_width=1)
    columns = (0.31 - angle / (2 * np.pi)) % 1 * strip.width
    rows = 30 + (0.715 - radius) / 0.135 * 36
    return canvas.blur(
        ndimage.map_coordinates(np.array(strip, np.float32) / 255, [rows, columns], order=1), 0.004
    )


def coin(canvas: Canvas) -> Scene:
    radius, angle = np.hypot(canvas.x, canvas.y), np.arctan2(canvas.y, canvas.x)
    is_coin = radius < RADIUS
    beads = np.exp(-(((radius - 0.835) / 0.013) ** 2)) * (1 + np.cos(90 * angle)) / 2
    groove = np.exp(-(((radius - CORE) / 0.008) ** 2))
    blank = canvas.blur(0.05 * is_coin + 0.016 * (is_coin & (radius > 0.868)), 0.006)
    relief = _portrait(canvas) + 0.011 * _legend(canvas, radius, angle) + 0.009 * beads - 0.005 * groove
    near_the_edge = np.exp(-(((canvas.x - 0.5) ** 2 + (canvas.y + 0.45) ** 2) / 0.16))
    is_corroded = is_coin & (0.2 * canvas.noise(0.16) + 0.07 * canvas.noise(0.04) + near_the_edge > 0.62)
    roughness = np.where(is_coin & ~is_corroded, 0.00015, 0.0008) * canvas.noise(0.012)
    labels = np.select([is_corroded, radius < CORE, is_coin], [4, 3, 2], 1)
    return canvas.scene(blank + relief + roughness, labels, FELT, SILVER, BRASS, VERDIGRIS, exposure=1.1)
