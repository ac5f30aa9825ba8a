from rtilab import Bench, load_plan, load_rig
from rtilab.console.capture_app import CaptureApp


async def test_a_polarimeter_has_no_segmentation_panel_or_keys(tmp_path):
    app = CaptureApp(Bench(load_rig("simulated-polarimeter")), load_plan("mueller-short"), tmp_path)
    try:
        async with app.run_test() as pilot:
            await pilot.press("m", "plus")
            assert app.options == app.plan.analysis and app.map.border_title == "Mueller matrix"
            assert not app.query_one("#classes").display
    finally:
        app.release()
