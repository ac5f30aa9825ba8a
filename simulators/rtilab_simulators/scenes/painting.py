"""A varnished painting whose retouching matches it perfectly under white light."""

from dataclasses import replace

import numpy as np

from rtilab_simulators.scenes.scene import Canvas, Material, Scene

# Old resin varnish glows greenish under UV, and newer paint on top of it stays dark.
OCHRE = Material("ochre", (0.45, 0.28, 0.08), roughness=0.4, glow=(0.30, 0.42, 0.30), infrared=0.55)
BLUE = Material("blue", (0.06, 0.12, 0.35), roughness=0.4, glow=(0.16, 0.30, 0.34), infrared=0.30)
RETOUCHING = replace(OCHRE, name="retouching", glow=(0.10, 0.11, 0.16))


def retouched_painting(canvas: Canvas) -> Scene:
    is_sky = canvas.y + 0.12 * canvas.noise(0.5) > 0.35
    is_retouched = (canvas.noise(0.25) + 0.2 * canvas.noise(0.07) > 0.8) & (canvas.y < 0)
    labels = np.select([is_sky, is_retouched], [2, 3], 1)
    return canvas.scene(0.0015 * canvas.noise(0.04), labels, OCHRE, BLUE, RETOUCHING, exposure=1.5)
