import sys
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from rtilab.cli.arguments import Json, OutFolder, RigOption
from rtilab.cli.output import progress_shown, show_json, show_notes, show_table
from rtilab.core.errors import RtilabError, explain
from rtilab.core.text import as_flags, printable

if TYPE_CHECKING:
    from rtilab.stack.manifest import Subject

# A glint or two is normal.
NOTABLE_CLIPPING = 0.01


def capture(
    plan: Annotated[str, Argument(metavar="PLAN", help="A plan profile, or a bundled name such as ring24.")],
    rig: RigOption,
    out: OutFolder,
    resume: Annotated[bool, Option("--resume", help="Continue the capture in the folder.")] = False,
    name: Annotated[str | None, Option(metavar="TEXT", help="The object's name.")] = None,
    notes: Annotated[str | None, Option(metavar="TEXT", help="Notes on the object.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the steps, time and disk space only.")] = False,
    json: Json = False,
) -> None:
    """Shoot a plan into a capture folder, and segment it."""
    summary: dict[str, Any] = {"folder": out, "outcome": "failed"}
    try:
        if dry_run:
            _rehearse(plan, rig, out, resume, summary, quiet=json)
        else:
            _shoot(plan, rig, out, summary, quiet=json, resume=resume, name=name, notes=notes)
    except KeyboardInterrupt:
        summary |= {"outcome": "aborted", "error": "interrupted"}
        raise
    except Exception as error:
        summary |= {"outcome": "failed", "error": as_flags(explain(error))}
        raise
    finally:
        if json:
            show_json(summary)


def _rehearse(plan: str, rig: str, out: Path, resume: bool, summary: dict[str, Any], *, quiet: bool) -> None:
    from rtilab.acquire.dry_run import dry_run

    found = dry_run(plan, rig, out, resume=resume)
    summary |= asdict(found) | {"outcome": "planned"}
    if not quiet:
        columns = dict.fromkeys(key for step in found.steps for key in step)
        show_table(columns | step for step in found.steps)
        where = f"{len(found.folders)} folders under {out}" if len(found.folders) > 1 else out
        print(printable(f"{found.shots} shots into {where}"))
        print(f"time: about {timedelta(seconds=round(found.seconds))}, at {found.shot_s:.2g} s a shot")
        print(
            f"disk: about {found.bytes / 1e6:.0f} MB, at {found.shot_bytes / 1e6:.2g} MB a shot; "
            f"{found.free_bytes / 1e6:.0f} MB are free"
        )
    if found.problem:
        raise RtilabError(found.problem)


def _ask_for(subject: "Subject") -> None:
    print(
        printable(f"Put {subject.name or 'the next object'} under the dome and press Enter"), file=sys.stderr
    )
    if not sys.stdin.readline():
        raise RtilabError("the input ended before the next object was in place; --resume continues")


def _shoot(plan: str, rig: str, out: Path, summary: dict[str, Any], *, quiet: bool, **options: Any) -> None:
    from rtilab.acquire.events import BracketSaved, Event, FrameSaved, ShotFailed
    from rtilab.acquire.series import capture_series
    from rtilab.segment.worker import AnalysisProgress

    summary |= {"frames": 0, "classes": [], "captures": [], "faults": [], "clipped": []}
    latest_file, clipping, moves = dict[int, Path](), dict[Path, float](), list[float]()
    with progress_shown() as advance:

        def follow(event: Event) -> None:
            if isinstance(event, FrameSaved):
                advance(f"Shooting, {event.seconds_left:.0f} s left", event.saved, event.total)
                summary["frames"] = event.saved
                latest_file[event.index], checks = event.path, event.record.checks or {}
                clipping[event.path] = checks.get("clipped", 0)
                moves.append(checks.get("moved", 0))
            elif isinstance(event, BracketSaved) and (file := latest_file.get(event.index)):
                clipping[file] = min(clipping[file], (event.record.checks or {}).get("clipped", 1))
            elif isinstance(event, AnalysisProgress):
                advance(event.task, event.done, event.total)
            elif isinstance(event, ShotFailed):
                summary["faults"].append({"frame": event.index + 1, "message": event.message})
                if event.will_retry:
                    show_notes([f"frame {event.index + 1} is shot again: {event.message}"])

        place = _ask_for if sys.stdin and sys.stdin.isatty() else None
        for result in capture_series(plan, rig, out, place=place, on_event=follow, **options):
            classes = result.segmentation.classes if result.segmentation else []
            latest: dict[str, Any] = {"outcome": result.outcome, "frames": result.frames}
            latest["classes"], rows = [each.row() for each in classes], [each.shown() for each in classes]
            if result.polarimetry:
                latest["polarimetry"], rows = result.polarimetry.summary(), result.polarimetry.rows()
                show_notes(() if quiet else result.polarimetry.notes)
            summary |= latest
            summary["captures"].append({"folder": result.folder, **latest})
            if not quiet:
                print(printable(f"{result.frames} frames in {result.folder} ({result.outcome})"))
                if rows:
                    show_table(rows)
    shares = {file: share for file, share in clipping.items() if share > NOTABLE_CLIPPING}
    summary["clipped"] = [{"file": file, "share": share} for file, share in shares.items()]
    if shares:
        worst = f"in up to {max(shares.values()):.0%} of their pixels"
        show_notes([f"{len(shares)} frames are clipped, {worst}: a plan with 'bracket: auto' avoids that"])
    if any(moves):
        show_notes([f"the object moved by {max(moves):.1%} of the frame's width; analyses align the frames"])


def register(app: Typer) -> None:
    app.command()(capture)
