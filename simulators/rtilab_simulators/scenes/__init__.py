"""Surfaces with known materials and heights."""

from collections.abc import Callable

from rtilab.core.errors import RtilabError, unknown
from rtilab_simulators.scenes.coin import coin
from rtilab_simulators.scenes.painting import retouched_painting
from rtilab_simulators.scenes.plates import flat_plastics, ridged_plastics, rusted_metal
from rtilab_simulators.scenes.scene import Canvas, Scene
from rtilab_simulators.scenes.targets import coin_and_sphere, mirror_sphere, white_card

SCENES: dict[str, Callable[[Canvas], Scene]] = {
    "coin": coin,
    "rust": rusted_metal,
    "two-black-flat": flat_plastics,
    "two-black-ridged": ridged_plastics,
    "retouched": retouched_painting,
    "card": white_card,
    "sphere": mirror_sphere,
    "coin-and-sphere": coin_and_sphere,
}


def build_scene(name: str, width: int, height: int, seed: int = 0) -> Scene:
    if name not in SCENES:
        raise RtilabError(unknown("scene", name, SCENES))
    return SCENES[name](Canvas(width, height, seed))
