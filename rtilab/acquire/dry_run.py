"""What a capture would do, worked out without touching a device or the disk."""

from dataclasses import dataclass
from pathlib import Path

from rtilab.acquire.bench import Bench
from rtilab.acquire.disk_space import free_bytes, lack_of_space
from rtilab.acquire.plan import Plan, load_plan
from rtilab.acquire.rig import Rig, load_rig
from rtilab.acquire.run_state import Take
from rtilab.acquire.series import rounds_of
from rtilab.acquire.suitability import check_analysis
from rtilab.core.files import PathLike
from rtilab.stack.manifest import main_band


@dataclass(frozen=True)
class DryRun:
    steps: list[dict[str, object]]
    """The shots of the first unfinished capture, in order."""
    folders: list[Path]
    """Of the captures still to shoot."""
    shots: int
    shot_s: float
    shot_bytes: int
    seconds: float
    bytes: int
    free_bytes: int
    problem: str
    """Why the capture would be refused; empty if it would not."""


def dry_run(plan: PathLike | Plan, rig: PathLike | Rig, folder: PathLike, *, resume: bool = False) -> DryRun:
    """The steps, time and disk space of `capture_series`, from the camera driver's typical shot.

    The arguments are those of `capture_series`. No device is opened and nothing is written. Times are in
    seconds and sizes in bytes; test shots and automatic brackets come on top.
    """
    plan, rig, home = load_plan(plan), load_rig(rig), Path(folder)
    bench, shots = Bench(rig), plan.shots(rig)
    check_analysis(plan, bench)
    order = plan.shooting_order(shots, as_listed=bench.dome.runs_itself)
    work: dict[Path, list[Take | None]] = {}
    main = main_band(shots)

    def exposures(index: int) -> tuple[float, ...]:
        return (0,) if plan.bracket == "auto" or shots[index].band != main else (0, *plan.bracket)

    for each in rounds_of(plan, home, resume=resume):
        if not (begun := each.begun()) or not begun.is_complete:
            saved = begun.frames if begun and not bench.dome.runs_itself else {}
            darks = 1 + plan.checks if plan.ambient and not (begun and begun.ambient) else 0
            takes = (Take(i, stops) for i in order if i not in saved for stops in exposures(i))
            work[each.folder] = [*[None] * darks, *takes]

    def step(take: Take | None) -> dict[str, object]:
        if take is None:
            return {"frame": "ambient"}
        index = take.index
        led = rig.leds[shots[index].light - 1]
        where = {"azimuth": round(led.azimuth, 1), "elevation": round(led.elevation, 1), "band": led.band}
        exposure = {"exposure_s": shots[index].exposure_s, "stops": take.stops}
        settings = {key: value for key, value in exposure.items() if value} | (shots[index].angles or {})
        return {"frame": index + 1, "light": shots[index].light, **where, **settings}

    shot_s, shot_bytes = bench.camera.typical_shot()
    shot_s += bench.dome.settle_s
    durations = [len(indices) * shot_s for indices in work.values()]
    every_s = (plan.repeat.every_s if plan.repeat else None) or 0
    count = sum(map(len, work.values()))
    return DryRun(
        [step(take) for take in next(iter(work.values()), [])],
        list(work),
        count,
        shot_s,
        shot_bytes,
        round(sum(max(seconds, every_s) for seconds in durations[:-1]) + sum(durations[-1:]), 1),
        count * shot_bytes,
        free_bytes(home),
        lack_of_space(home, count, shot_bytes),
    )
