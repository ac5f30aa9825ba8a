"""Seeded scenes with what real objects have and path-traced ones lack: blends, dirt, fall-off and JPEG."""

import imagecodecs
import numpy as np

from rtilab import Stack
from rtilab.stack.encoding import to_display
from rtilab.stack.lights import direction
from rtilab_simulators.scenes.render import Renderer
from rtilab_simulators.scenes.scene import Canvas, Material
from tests.builders import dome, ring

KINDS = "paint", "blend", "finish", "metal", "plain", "backdrop"


def _materials(kind, rng):
    def paint(roughness=None):
        colour = rng.uniform(0.15, 0.5) * np.exp(rng.normal(0, [0.35, 0.15, 0.4]))
        return Material("paint", tuple(colour.clip(0.02, 0.8)), roughness=roughness or rng.uniform(0.3, 0.7))

    def metal(tint):
        return Material(
            "metal", (0.02,) * 3, tuple(rng.uniform(0.4, 0.7) * np.array(tint)), rng.uniform(0.2, 0.4)
        )

    if kind == "finish":
        base = paint(0.6)
        return [base, Material("varnish", base.diffuse, roughness=rng.uniform(0.12, 0.25))]
    if kind == "metal":
        return [metal([1, 1, 1]), Material("tarnish", (0.06,) * 3, (0.12,) * 3, 0.5)]
    if kind == "plain":
        return [paint() if rng.random() < 0.5 else metal([1, 0.8, 0.5])]
    if kind == "backdrop":
        return [Material("cloth", (rng.uniform(0.03, 0.2),) * 3, roughness=0.9), metal([1, 0.8, 0.45])]
    while True:
        paints = [paint() for _ in range(rng.integers(3, 6))]
        hues = np.log([np.divide(each.diffuse, each.diffuse[1]) for each in paints])
        if np.sort(np.linalg.norm(hues[:, None] - hues, axis=2))[:, 1].min() > 0.3:
            return paints


def generated_scene(seed, side=224):
    """A stack, and its labels with 0 where materials blend."""
    kind, canvas = KINDS[seed % len(KINDS)], Canvas(side, side, seed)
    rng = canvas.rng
    materials = _materials(kind, rng)
    leads = np.stack([canvas.noise(rng.uniform(0.35, 0.6)) + rng.normal(0, 0.3) for _ in materials])
    height = rng.uniform(0.002, 0.016) * canvas.noise(0.09) + rng.uniform(0, 0.0012) * canvas.noise(0.02)
    if kind == "backdrop":
        leads = np.stack([0 * canvas.x, rng.uniform(0.3, 0.6) - np.hypot(canvas.x, canvas.y)])
        height = np.where(leads[1] > 0, height + 0.04, 0.1 * height)
    height = height - rng.choice([0, 0, 0.2]) * canvas.x**2
    shares = np.exp((leads - leads.max(axis=0)) / (0.2 if kind == "blend" else 0.003))
    shares /= shares.sum(axis=0)
    renderers = [Renderer(canvas.scene(height, np.ones(canvas.shape), each)) for each in materials]
    grime = rng.uniform(0, 0.06) * (canvas.noise(0.02) + canvas.noise(0.15))
    dirt = np.exp(grime[..., None] * [0.9, 1, 1.2])
    hand_held = direction(rng.uniform(0, 360, 30), rng.uniform(15, 75, 30))
    lights = [dome(8), ring(20, rng.uniform(30, 50)), hand_held][rng.integers(3)]
    vignette, nearness = np.exp(-rng.uniform(0, 0.5) * (canvas.x**2 + canvas.y**2)), rng.uniform(0, 0.3)
    frames = np.stack(
        [
            sum(share[..., None] * each.render(light) for share, each in zip(shares, renderers, strict=True))
            * dirt
            * (vignette * np.exp(nearness * (light[0] * canvas.x + light[1] * canvas.y)))[..., None]
            for light in lights
        ]
    )
    frames = frames * 0.7 / np.percentile(frames, 99) + rng.normal(0, 0.002, frames.shape)
    stored = [imagecodecs.jpeg8_decode(imagecodecs.jpeg8_encode(to_display(frame), 92)) for frame in frames]
    labels = np.where(shares.max(axis=0) > 0.9, shares.argmax(axis=0) + 1, 0)
    labels *= (np.bincount(labels.ravel()) > 0.01 * labels.size)[labels]
    return Stack.from_arrays(stored, lights), labels.astype(np.uint8)
