from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from rtilab.cli.arguments import Json, OutFolder, RigOption
from rtilab.cli.output import progress_shown, show_json, show_notes, show_table
from rtilab.core.text import printable


def capture(
    plan: Annotated[str, Argument(metavar="PLAN", help="A plan profile, or a bundled name such as ring24.")],
    rig: RigOption,
    out: OutFolder,
    resume: Annotated[bool, Option("--resume", help="Continue the capture in the folder.")] = False,
    name: Annotated[str | None, Option(metavar="TEXT", help="The object's name.")] = None,
    notes: Annotated[str | None, Option(metavar="TEXT", help="Notes on the object.")] = None,
    json: Json = False,
) -> None:
    """Shoot a plan into a capture folder, and segment it."""
    from rtilab.acquire import capture as library
    from rtilab.acquire.events import Event, FrameSaved, ShotFailed
    from rtilab.segment.worker import AnalysisProgress

    with progress_shown() as advance:

        def follow(event: Event) -> None:
            if isinstance(event, FrameSaved):
                advance(f"Shooting, {event.seconds_left:.0f} s left", event.saved, event.total)
            elif isinstance(event, AnalysisProgress):
                advance(event.task, event.done, event.total)
            elif isinstance(event, ShotFailed) and event.will_retry:
                show_notes([f"frame {event.index + 1} is shot again: {event.message}"])

        result = library.capture(plan, rig, out, resume=resume, name=name, notes=notes, on_event=follow)
    rows = [each.row() for each in result.segmentation.classes] if result.segmentation else []
    if json:
        show_json(
            {"folder": result.folder, "outcome": result.outcome, "frames": result.frames, "classes": rows}
        )
    else:
        print(printable(f"{result.frames} frames in {result.folder} ({result.outcome})"))
        show_table(rows)


def verify(
    folder: Annotated[Path, Argument(metavar="DIR", help="A capture folder.")], json: Json = False
) -> None:
    """Check that a capture is complete and that every checksum holds."""
    from rtilab.stack import verify as library

    with progress_shown():
        frames = library.verify(folder)
    if json:
        show_json({"folder": folder, "frames": frames})
    else:
        print(printable(f"{folder}: complete, and all {frames} frames are as they were saved"))


def register(app: Typer) -> None:
    app.command()(capture)
    app.command()(verify)
