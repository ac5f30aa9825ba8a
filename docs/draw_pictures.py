"""Draw the manual's pictures from the simulator: `python docs/draw_pictures.py [NAME ...]`.

The pictures of web pages need the extra `test`, and `chromium` on the PATH.
"""

import io
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import Page, sync_playwright

import rtilab
from rtilab.core.arrays import Array
from rtilab.stack.encoding import to_display
from rtilab.stack.lights import direction
from rtilab.workbench.api import serving
from rtilab_simulators.height_samples import FINISHES
from rtilab_simulators.scenes import SCENES, build_scene
from rtilab_simulators.scenes.render import Renderer
from rtilab_simulators.scenes.scene import Canvas, Material, Scene
from rtilab_simulators.texture_samples import write_montage, write_samples

PICTURES = Path(__file__).resolve().with_name("pictures")
MOST_BYTES = 95_000
SIDE, GAP, CAPTION = 320, 8, 28
DOME = np.concatenate([direction(np.arange(12) * 30, elevation) for elevation in (20, 45, 65)])
UPPER_LEFT = direction(135, 45)


def photograph(scene: Scene, light: Array = UPPER_LEFT, band: str = "white", exposure: float = 1) -> Array:
    return to_display(exposure * Renderer(scene).render(light, band))


def captured(scene: Scene, exposure: float = 0.6) -> rtilab.Stack:
    renderer = Renderer(scene)
    frames = exposure * np.array([renderer.render(light) for light in DOME])
    frames += np.random.default_rng(0).normal(0, 0.002, frames.shape)
    return rtilab.Stack.from_arrays((65535 * frames.clip(0, 1)).astype("u2"), DOME, scale=0.08)


def square(name: str, seed: int = 0) -> Scene:
    return build_scene(name, SIDE, SIDE, seed)


def turned(scene: Scene) -> Scene:
    return replace(scene, height=np.rot90(scene.height).copy(), labels=np.rot90(scene.labels).copy())


def coloured(heights: Array) -> Array:
    low, high = np.nanpercentile(heights, [0.5, 99.5])
    return colormaps["viridis"]((heights - low) / (high - low), bytes=True)[..., :3]


def panels(pictures: dict[str, Array], columns: int = 0) -> Image.Image:
    """Side by side, each above its caption."""
    columns = columns or len(pictures)
    first, width = next(iter(pictures.values())), (3 * SIDE) // max(columns, 3)
    height = round(width * len(first) / first.shape[1])
    rows = -(-len(pictures) // columns)
    sheet = Image.new("RGB", (columns * (width + GAP) - GAP, rows * (height + CAPTION)), "white")
    for place, (caption, picture) in enumerate(pictures.items()):
        x, y = place % columns * (width + GAP), place // columns * (height + CAPTION)
        sheet.paste(Image.fromarray(picture).resize((width, height), Image.Resampling.LANCZOS), (x, y))
        ImageDraw.Draw(sheet).text((x, y + height + 5), caption, "black", ImageFont.load_default(15))
    return sheet


@contextmanager
def opened(address: str, height: int) -> Iterator[Page]:
    with sync_playwright() as playwright:
        arguments = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)
        page = browser.new_page(viewport={"width": 1100, "height": height})
        page.goto(address)
        yield page


def screenshot(page: Page, height: int) -> Image.Image:
    page.wait_for_timeout(5000)
    return Image.open(io.BytesIO(page.screenshot(full_page=True))).crop((0, 0, 1100, height))


def coin_capture() -> Path:
    """The coin of the worked example."""
    if not (folder := Path("coin")).exists():
        rtilab.capture("three-rings-bracketed", "simulated", folder, name="Bimetal coin")
        (folder / "analysis.yaml").write_text("names: [backdrop, silver, brass, patina]\n")
    return folder


def simulator() -> Image.Image:
    return panels({name: photograph(build_scene(name, 360, 240)) for name in SCENES}, 4)


def stacks() -> Image.Image:
    scene = build_scene("coin-and-sphere", 480, 320)
    lights = {"upper left": 135, "right": 0, "bottom": 270}
    return panels(
        {
            f"Light from the {side}": photograph(scene, direction(azimuth, 35))
            for side, azimuth in lights.items()
        }
    )


def bands() -> Image.Image:
    scene = build_scene("retouched", 480, 320)
    shots = {
        "White light": ("white", 1),
        "Ultraviolet: the retouching is dark": ("uv", 16),
        "Infrared": ("ir", 1),
    }
    return panels({caption: photograph(scene, UPPER_LEFT, *shot) for caption, shot in shots.items()})


def materials() -> Image.Image:
    stack = captured(scene := square("coin"))
    return panels(
        {
            "One frame": photograph(scene),
            "The paper's SOM, with four classes": rtilab.segment_stack(stack, method="som").picture(),
            "The materials method": rtilab.segment_stack(stack).picture(),
        }
    )


def models() -> Image.Image:
    first = rtilab.segment_stack(captured(square("rust")), save_model="iron.model")
    second = captured(other := square("rust", seed=3), exposure=0.3)
    return panels(
        {
            "The classes that were saved": first.picture(),
            "Another object, one stop darker": photograph(other, exposure=0.5),
            "The model applied to it": rtilab.segment_stack(second, model="iron.model").picture(),
        }
    )


def shape() -> Image.Image:
    stack = captured(scene := square("coin"))
    return panels(
        {
            "One frame": photograph(scene),
            "Normals": rtilab.compute_normals(stack).picture(),
            "Heights: yellow is high": coloured(rtilab.compute_heights(stack).heights),
        }
    )


def relighting() -> Image.Image:
    rtilab.export_stack(captured(square("coin"), exposure=1), "coin-web")
    lights = {"Upper left": (135, 40), "Low on the right": (10, 25), "High at the bottom": (280, 55)}
    image = rtilab.open_relightable("coin-web")
    return panels({caption: image.render(direction(*angles)) for caption, angles in lights.items()})


def cracks() -> Image.Image:
    canvas = Canvas(SIDE, SIDE, 4)
    x, y = canvas.x + 0.03 * canvas.noise(0.15), canvas.y + 0.03 * canvas.noise(0.15)
    distance = np.minimum(abs(y - 0.4 * x - 0.3), np.where(y < 0.4 * x + 0.3, abs(x + 0.3 * y + 0.2), 1))
    height = 0.0006 * canvas.noise(0.04) - 0.008 * np.exp(-((distance / 0.008) ** 2))
    is_ink = abs(np.hypot(canvas.x - 0.45, canvas.y + 0.35) - 0.35) < 0.006
    paints = Material("ochre", (0.55, 0.38, 0.16)), Material("ink", (0.15, 0.1, 0.05))
    stack = captured(scene := canvas.scene(height, 1 + is_ink, *paints, exposure=1.5))
    return panels(
        {
            "Cracks, and a drawn circle": photograph(scene),
            "Normals": rtilab.compute_normals(stack).picture(),
            "What was found": rtilab.find_cracks(stack).picture(),
        }
    )


def changes() -> Image.Image:
    before, canvas = square("coin"), Canvas(SIDE, SIDE, 1)
    is_corroded = np.hypot(canvas.x + 0.62, canvas.y + 0.35) + 0.02 * canvas.noise(0.08) < 0.13
    dent = 2.5 * np.exp(-((np.hypot(canvas.x - 0.42, canvas.y - 0.1) / 0.05) ** 2))
    labels = np.where(is_corroded, 4, before.labels).astype("u1")
    after = turned(replace(before, labels=labels, height=before.height - dent))
    return panels(
        {
            "First visit": photograph(before),
            "Later: turned, dented and more corroded": photograph(after),
            "The changes, on the first visit": rtilab.compare_stacks(
                [captured(before), captured(after)]
            ).picture(),
        }
    )


def texture() -> Image.Image:
    write_samples("finishes", size=192)
    write_montage("part.png", tilt=125, rotation=40)
    found = rtilab.classify_texture("part.png", rtilab.train_texture("finishes"))
    return panels(
        {"One photograph of four finishes": np.array(Image.open("part.png")), "The classes": found.picture()}
    )


def topography() -> Image.Image:
    return panels(
        {name: coloured(finish(np.random.default_rng(1), 192)) for name, finish in FINISHES.items()}
    )


def polarimetry() -> Image.Image:
    rtilab.capture("mueller", "simulated-polarimeter", "spheres")
    rtilab.show_mueller("spheres", "elements.png")
    return Image.open("elements.png")


def figure() -> Image.Image:
    return Image.open(
        io.BytesIO(rtilab.draw_figure(coin_capture(), style="outline", scale=0.04).encoded("png"))
    )


def report() -> Image.Image:
    rtilab.report_stack(coin_capture(), "coin.html", scale=0.04)
    with opened(Path("coin.html").resolve().as_uri(), 640) as page:
        return screenshot(page, 760)


def workbench() -> Image.Image:
    with serving(coin_capture(), scale=0.04) as served, opened(served.server.address, 740) as page:
        page.get_by_text("8.5").first.wait_for(timeout=120_000)
        return screenshot(page, 740)


def batch() -> Image.Image:
    for name in ("coin", "rust", "retouched"):
        camera = {"driver": "simulated", "scene": name, "width": 360, "height": 240, "exposure_s": 0.005}
        rig = rtilab.Rig.model_validate(rtilab.load_rig("simulated").model_dump() | {"camera": camera})
        rtilab.capture("ring24", rig, Path("collection", name), name=name.capitalize())
    rtilab.run_batch("segment", "collection", "classes")
    with opened(Path("classes/index.html").resolve().as_uri(), 720) as page:
        return screenshot(page, 720)


DRAWINGS: list[Callable[[], Image.Image]] = [
    simulator, stacks, bands, materials, models, shape, relighting, cracks, changes, texture, topography,
    polarimetry, figure, report, workbench, batch,
]  # fmt: skip


def save(picture: Image.Image, path: Path) -> None:
    """At the best quality that keeps the file small."""
    (picture := picture.convert("RGB")).thumbnail((1100, 1100), Image.Resampling.LANCZOS)
    for quality in range(85, 0, -5):
        picture.save(path, quality=quality, optimize=True, subsampling=0)
        if path.stat().st_size <= MOST_BYTES:
            return


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for draw in DRAWINGS:
            if draw.__name__ in sys.argv[1:] or not sys.argv[1:]:
                save(draw(), PICTURES / f"{draw.__name__}.jpg")
