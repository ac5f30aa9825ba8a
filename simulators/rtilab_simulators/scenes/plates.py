"""The paper's flat samples: rusted metal, and two black plastics that differ only in gloss."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab_simulators.scenes.scene import Canvas, Material, Scene

STEEL = Material("steel", (0.03, 0.03, 0.03), (0.56, 0.57, 0.58), 0.35)
RUST = Material("rust", (0.25, 0.09, 0.04), roughness=0.8)
MATTE_BLACK = Material("matte plastic", (0.03, 0.03, 0.03), roughness=0.6)
GLOSSY_BLACK = Material("glossy plastic", (0.03, 0.03, 0.03), roughness=0.2)


def rusted_metal(canvas: Canvas) -> Scene:
    is_rust = canvas.noise(0.35) + 0.3 * canvas.noise(0.08) > 0.35
    crust = canvas.blur(is_rust, 0.006) * (0.012 + 0.002 * canvas.noise(0.02))
    return canvas.scene(crust + 0.004 * canvas.noise(0.1), 1 + is_rust, STEEL, RUST, exposure=1.5)


def _plastics(canvas: Canvas, height: Array) -> Scene:
    is_glossy = canvas.x + 0.15 * canvas.noise(0.6) < 0
    return canvas.scene(height, 1 + is_glossy, MATTE_BLACK, GLOSSY_BLACK, exposure=7)


def flat_plastics(canvas: Canvas) -> Scene:
    return _plastics(canvas, 0.001 * canvas.noise(0.3))


def ridged_plastics(canvas: Canvas) -> Scene:
    """With the lines that a 3D printer leaves."""
    period = max(0.06, 7 / canvas.unit)
    ridges = 0.09 * period * np.sin(2 * np.pi * (0.9 * canvas.x + 0.43 * canvas.y) / period)
    return _plastics(canvas, ridges + 0.001 * canvas.noise(0.08))
