"""What a rig is calibrated with: a white card, and a glossy black ball on it."""

from dataclasses import replace

import numpy as np

from rtilab_simulators.scenes.coin import coin
from rtilab_simulators.scenes.scene import Canvas, Material, Scene

CARD = Material("card", (0.6, 0.6, 0.6), (0, 0, 0), 1.0)
BALL = Material("ball", (0.004, 0.004, 0.004), roughness=0.04)
BALL_RADIUS = 0.3
"""In halves of the frame's shorter side."""


def white_card(canvas: Canvas) -> Scene:
    return canvas.scene(np.zeros(canvas.shape), np.ones(canvas.shape), CARD)


def _with_ball(canvas: Canvas, scene: Scene, x: float, y: float, radius: float) -> Scene:
    depth = radius**2 - (canvas.x - x) ** 2 - (canvas.y - y) ** 2
    height = np.where(depth > 0, radius + np.sqrt(depth.clip(0)), scene.height / canvas.unit)
    labels = np.where(depth > 0, len(scene.materials) + 1, scene.labels)
    outward = np.dstack([canvas.x - x, canvas.y - y, np.sqrt(depth.clip(0))]) / radius
    normals = np.where(depth[..., None] > 0, outward, scene.normals).astype(np.float32)
    return replace(canvas.scene(height, labels, *scene.materials, BALL), exact_normals=normals)


def mirror_sphere(canvas: Canvas) -> Scene:
    return _with_ball(canvas, white_card(canvas), 0, 0, BALL_RADIUS)


def coin_and_sphere(canvas: Canvas) -> Scene:
    """An object and both targets at once, so that one profile serves for calibrating and capturing."""
    card, side = white_card(canvas), round(canvas.unit * 1.1)
    small = coin(Canvas(side, side, int(canvas.rng.integers(1 << 30))))
    top, left = (canvas.shape[0] - side) // 2, canvas.shape[1] // 2 - round(0.85 * side)
    place = np.s_[top : top + side, left : left + side]
    card.height[place], card.labels[place] = np.where(small.labels > 1, small.height, 0), small.labels
    return _with_ball(canvas, Scene(card.height, card.labels, (CARD, *small.materials[1:])), 0.72, 0.6, 0.2)
