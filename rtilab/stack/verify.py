"""Check a capture folder against its journal, or a deposit against its manifests."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtilab.core.analysis import Analysis, Result
from rtilab.core.arrays import Array
from rtilab.core.documents import Document
from rtilab.core.errors import RtilabError, explain, some
from rtilab.core.files import PathLike, sha256, write_json
from rtilab.core.outputs import MANIFEST, writing
from rtilab.core.threads import thread_map
from rtilab.stack.capture_folder import LIGHT_LIST, CaptureFolder
from rtilab.stack.deposit import check_deposit, is_deposit
from rtilab.stack.light_list import read_light_list
from rtilab.stack.matching import images_in
from rtilab.stack.pictures import stack_picture

UNSEALED = f"an edit to {MANIFEST} would not show: as in release 0.1.0, the journal has no checksum of it"


@dataclass(frozen=True)
class Verdict(Result):
    """Of a capture or deposit that is whole."""

    path: Path
    frames: int
    notes: tuple[str, ...] = ()

    def summary(self) -> dict[str, object]:
        return {"folder": str(self.path), **self.figures(), "notes": list(self.notes)}

    def figures(self) -> dict[str, object]:
        return {"frames": self.frames}

    def heading(self) -> str:
        return f"{self.path}: complete, and all {self.frames} frames are as they were saved"

    def picture(self) -> Array:
        return stack_picture(CaptureFolder(self.path).stack())

    def save(self, out: PathLike) -> None:
        with writing(out, "verdict") as scratch:
            write_json(scratch, self.summary())


def _verdict(folder: PathLike) -> Verdict:
    if is_deposit(path := Path(folder)):
        files, problems = check_deposit(path)
        frames = [name for name in files if name.startswith("data/frames/")]
        frames = [name for name in frames if not name.endswith((".lp", ".yaml"))]
        verdict = Verdict(path, len(frames))
    else:
        problems = find_problems(capture := CaptureFolder(path))
        verdict = Verdict(path, len(capture.frames), () if seal_of(capture) else (UNSEALED,))
    if problems:
        raise RtilabError(f"{path}: {some(problems, separator='; ')}")
    return verdict


def verify(folder: PathLike) -> int:
    """Check that a capture or deposit is complete, and that every checksum holds.

    Parameters
    ----------
    folder : path
        A capture folder, or a deposit as a .zip file or unpacked.

    Returns
    -------
    int
        The number of frames.

    Raises
    ------
    RtilabError
        If something is missing or altered. The message names it.
    """
    return _verdict(folder).frames


# A failing disk changes no file's date, so an earlier verdict is worth nothing.
VERIFY = Analysis(Document, _verdict, ("frames",), "capture folders", writes=None, always_runs=True)


def seal_of(capture: CaptureFolder) -> str | None:
    """The checksum that the manifest had when it was last written."""
    seals = [str(entry.get("sha256")) for entry in capture.entries if entry["event"] == "manifest"]
    return seals[-1] if seals else None


def altered_files(capture: CaptureFolder) -> dict[str, str]:
    """By path in the folder: "is missing" or "has changed"."""

    def check(file: str) -> str:
        if not (capture.path / file).is_file():
            return "is missing"
        return "" if sha256(capture.path / file) == sums[file] else "has changed"

    frames = [capture.frames[index] for index in sorted(capture.frames)]
    stored = [*frames, *(twin for frame in frames for twin in frame.twins), *capture.extras]
    sums = ({MANIFEST: seal} if (seal := seal_of(capture)) else {}) | {
        each.file: each.sha256 for each in stored
    }
    return {
        file: fault for file, fault in zip(sums, thread_map(check, sums, "Checking"), strict=True) if fault
    }


def find_problems(capture: CaptureFolder, altered: dict[str, str] | None = None) -> list[str]:
    """`altered` spares reading the files again."""
    altered = altered_files(capture) if altered is None else altered
    problems = [f"{file} {fault}" for file, fault in altered.items()]
    frames = [capture.frames[index] for index in sorted(capture.frames)]
    if not capture.is_complete:
        missing = some([index + 1 for index in capture.missing])
        lack = f"frames {missing} are not shot" if missing else "the run did not finish"
        return [*problems, f"incomplete: {lack} (`resume=True` continues)"]
    names = tuple(Path(frame.file).name for frame in frames)
    try:
        strays = [path.name for path in images_in(capture.path / "frames") if path.name not in names]
        problems += [f"frames/{name} is not in the journal" for name in strays]
        listed = read_light_list(capture.path / LIGHT_LIST)
    except (RtilabError, OSError) as error:
        return [*problems, explain(error)]
    planned = capture.manifest.lights.directions[sorted(capture.frames)]
    if listed.names != names or not np.allclose(listed.lights.directions, planned, atol=1e-4):
        problems.append(f"{LIGHT_LIST} does not match the journal")
    return problems
