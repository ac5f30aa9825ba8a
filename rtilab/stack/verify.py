"""Check a capture folder against its journal."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtilab.core.analysis import Analysis, Result
from rtilab.core.arrays import Array
from rtilab.core.documents import Document
from rtilab.core.errors import RtilabError, explain, some
from rtilab.core.files import PathLike, sha256, write_json
from rtilab.core.outputs import writing
from rtilab.core.threads import thread_map
from rtilab.stack.capture_folder import LIGHT_LIST, CaptureFolder
from rtilab.stack.journal import StoredFile
from rtilab.stack.light_list import read_light_list
from rtilab.stack.matching import images_in
from rtilab.stack.pictures import stack_picture


@dataclass(frozen=True)
class Verdict(Result):
    """Of a capture that is whole."""

    capture: CaptureFolder
    notes: tuple[str, ...] = ()

    def summary(self) -> dict[str, object]:
        return {"folder": str(self.capture.path), **self.figures()}

    def figures(self) -> dict[str, object]:
        return {"frames": len(self.capture.frames)}

    def heading(self) -> str:
        return (
            f"{self.capture.path}: complete, and all {len(self.capture.frames)} frames are as they were saved"
        )

    def picture(self) -> Array:
        return stack_picture(self.capture.stack())

    def save(self, out: PathLike) -> None:
        with writing(out, "verdict") as scratch:
            write_json(scratch, self.summary())


def _verdict(folder: PathLike) -> Verdict:
    capture = CaptureFolder(Path(folder))
    if problems := find_problems(capture):
        raise RtilabError(f"{capture.path}: {some(problems, separator='; ')}")
    return Verdict(capture)


def verify(folder: PathLike) -> int:
    """The number of frames, if the capture is complete and every checksum holds; else raises."""
    return len(_verdict(folder).capture.frames)


# A failing disk changes no file's date, so an earlier verdict is worth nothing.
VERIFY = Analysis(Document, _verdict, ("frames",), "capture folders", writes=None, always_runs=True)


def find_problems(capture: CaptureFolder) -> list[str]:
    def check(stored: StoredFile) -> str:
        if not (capture.path / stored.file).is_file():
            return f"{stored.file} is missing"
        return "" if sha256(capture.path / stored.file) == stored.sha256 else f"{stored.file} has changed"

    frames = [capture.frames[index] for index in sorted(capture.frames)]
    files = [*frames, *(twin for frame in frames for twin in frame.twins), *capture.extras]
    problems = list(filter(None, thread_map(check, files, "Checking")))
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
