import shlex
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from rtilab.cli.arguments import Json, RigOption
from rtilab.cli.output import progress_shown, show_json, show_table
from rtilab.core.errors import RtilabError
from rtilab.core.text import printable


def _ask(question: str, option: str, check: Callable[[str], object] = str, default: str | None = None) -> str:
    """Until `check` accepts the answer."""
    while True:
        print(
            printable(f"{question}{f' [{default}]' if default else ''}: "),
            end="",
            file=sys.stderr,
            flush=True,
        )
        if not (line := sys.stdin.readline()):
            print(file=sys.stderr)
            raise RtilabError(f"no answer came: give {option}")
        if (answer := line.strip().strip("\"'") or default) is not None:
            try:
                check(answer)
            except RtilabError as error:
                print(printable(str(error)), file=sys.stderr)
            else:
                return answer


def _ask_port(ports: dict[str, str]) -> str:
    numbered = {str(number): port for number, port in enumerate(ports, 1)}

    def check(answer: str) -> None:
        if answer.isdigit() and answer not in numbered:
            raise RtilabError(f"there is no port {answer} in the list")

    for number, port in numbered.items():
        print(printable(f"  {number}  {port}  {ports[port]}"), file=sys.stderr)
    answer = _ask(
        f"The dome's port ({'number or name' if ports else 'none is plugged in; its name'})", "--port", check
    )
    return numbered.get(answer, answer)


def init(
    file: Annotated[Path, Argument(metavar="[FILE]", help="The profile to write.")] = Path("rig.yaml"),
    dome: Annotated[
        str | None, Option(metavar="NAME", help="A protocol's name or file, follow or simulated.")
    ] = None,
    port: Annotated[str | None, Option(metavar="NAME", help="The dome's serial port.")] = None,
    camera: Annotated[str | None, Option(metavar="NAME", help="gphoto2, hot-folder or simulated.")] = None,
    folder: Annotated[
        str | None, Option(metavar="DIR", help="Where a hot-folder camera's files arrive.")
    ] = None,
    trigger: Annotated[
        str | None, Option(metavar="NAME", help="What fires that camera: dome or hand.")
    ] = None,
    lights: Annotated[
        str | None,
        Option(metavar="RINGS", help="COUNT@ELEVATION in wiring order, as '24@45 12@20', or a .lp file."),
    ] = None,
    radius: Annotated[str | None, Option(metavar="MM", help="The dome's radius.")] = None,
    max_on: Annotated[str | None, Option(metavar="S", help="The longest that an LED may burn.")] = None,
    force: Annotated[
        bool, Option("--force", help="Replace the profile; the earlier one becomes FILE.old.")
    ] = False,
) -> None:
    """Write a rig profile, asking for what the options leave open."""
    from rtilab.acquire.setup import new_rig

    new_rig.check_new(file, force=force)
    is_interview = dome is None
    dome = new_rig.known_dome(
        dome or _ask(f"Dome ({', '.join(new_rig.domes())})", "--dome", new_rig.known_dome)
    )
    if dome == "simulated":
        camera, lights = camera or "simulated", lights or new_rig.SIMULATED_RINGS
    elif dome not in new_rig.WITHOUT_PORT:
        port = port or _ask_port(new_rig.serial_ports())
    camera = camera or _ask(
        "Camera (gphoto2 over USB, or hot-folder)", "--camera", new_rig.known_camera, "gphoto2"
    )
    if new_rig.known_camera(camera) == "hot-folder":
        folder = folder or _ask("The folder that the camera's program saves into", "--folder")
        if port and not trigger:
            question = "What fires the camera (dome, by its shutter line, or hand)"
            trigger = _ask(question, "--trigger", new_rig.known_trigger, "dome")
    question = "Lights, in wiring order (rings such as 24@45 12@20, or a .lp file)"
    lights = lights or _ask(question, "--lights", new_rig.light_layout)
    if is_interview and dome != "simulated":
        radius = (
            radius
            or _ask("The dome's radius in mm (Enter if unknown)", "--radius", new_rig.amount, "")
            or None
        )
        if port:
            max_on = max_on or _ask("Seconds that one LED may burn", "--max-on", new_rig.amount, "5")
    new_rig.init_rig(
        file, dome=dome, camera=camera, lights=lights, port=port, folder=folder, radius_mm=radius,
        trigger=trigger, max_on_s=max_on, force=force,
    )  # fmt: skip
    print(printable(f"wrote {file}; next: rtilab doctor --rig {shlex.quote(str(file))}"))


def doctor(
    rig: RigOption,
    out: Annotated[Path, Option("-o", "--out", metavar="DIR", help="Where captures will go.")] = Path(
        "captures"
    ),
    lights: Annotated[bool, Option(help="Shoot each white LED. UV and IR are never lit.")] = True,
    json: Json = False,
) -> None:
    """Check a rig: its devices, settings, disk space and LEDs."""
    from rtilab.acquire.setup import doctor as library

    with progress_shown():
        checks = library.doctor(rig, out, lights=lights)
    failed = [check for check in checks if check.status == "failed"]
    if json:
        show_json({"ok": not failed, "checks": list(map(asdict, checks))})
    else:
        show_table(map(asdict, checks))
    if failed:
        raise RtilabError(f"the rig is not ready: {failed[0].detail}")


def camera_report(
    rig: RigOption,
    out: Annotated[Path, Option("-o", "--out", metavar="DIR", help="The folder to write.")] = Path(
        "camera-report"
    ),
) -> None:
    """Save the camera's settings and a trace of one shot, for a bug report."""
    from rtilab.acquire.setup import camera_report as library

    with progress_shown():
        problem = library.camera_report(rig, out)
    print(printable(f"wrote {out}; {f'it shows this failure: {problem}' if problem else 'nothing failed'}"))


def register(app: Typer) -> None:
    app.command()(init)
    app.command()(doctor)
    app.command()(camera_report)
