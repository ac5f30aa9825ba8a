import numpy as np
from textual.app import App

from rtilab import open_stack
from rtilab.console.relight_screen import RelightScreen
from tests.builders import dome, write_stack
from tests.console.driving import until


def roof(folder, lamps):
    """The left half faces left, and the right half right."""
    normals = np.where(np.arange(64)[:, None] < 32, [-0.6, 0, 0.8], [0.6, 0, 0.8])
    frames = [np.tile((normals @ lamp).clip(0) * 50000, (48, 1)).astype("u2") for lamp in lamps]
    return open_stack(write_stack(folder, frames, lamps))


async def test_keys_and_mouse_move_the_light(tmp_path):
    screen = RelightScreen(roof(tmp_path, dome()))

    def left_over_right():
        return screen.rendering[:, :30].mean() - screen.rendering[:, 34:].mean()

    async with App().run_test(size=(80, 24)) as pilot:
        await pilot.app.push_screen(screen)
        await until(pilot, lambda: screen.rendering is not None)
        assert left_over_right() > 30
        await pilot.press(*["right"] * 20)
        await until(pilot, lambda: left_over_right() < -30)
        assert screen.light[2] > 0.1
        await pilot.click(offset=(20, 18))
        await until(pilot, lambda: left_over_right() > 30)
        assert screen.light[0] < 0 and screen.light[1] < 0
        await pilot.press("o", "up")
        await until(pilot, lambda: "azimuth 90°  elevation 84°" in str(screen.status.render()))
        await pilot.press("escape")
        assert pilot.app.screen is not screen


async def test_a_failure_is_shown_and_the_app_lives(tmp_path):
    screen = RelightScreen(roof(tmp_path / "[b]", dome()[:2]))
    async with App().run_test() as pilot:
        await pilot.app.push_screen(screen)
        await until(pilot, lambda: "[b]: relighting needs at least 3" in str(screen.status.render()))
        await pilot.press("left", "q")
        assert pilot.app.screen is not screen and pilot.app.is_running
