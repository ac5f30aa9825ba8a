"""motion.py STACK...: what a capture does when the object moves halfway through a replay of each stack.

An absorbed move is scored by how far from their true place the stack's alignment leaves the frames.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from rtilab import Plan, RtilabError, capture, open_stack
from rtilab.acquire.motion import stack_displacements
from rtilab.stack.capture_folder import CaptureFolder
from tests.acquire.replaying import replay

MOVES = {"none": (0, 0), "3 px": (3, 0), "30 px": (30, 0), "2°": (0, 2), "90°": (0, 90)}


def true_matrix(pixels, degrees, shape):
    turn, centre = np.exp(-1j * np.radians(degrees)), complex(shape[1] - 1, shape[0] - 1) / 2
    shift = centre - turn * centre + pixels
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]])


def outcome(path, pixels, degrees, out):
    stack = open_stack(path)
    half = len(stack) // 2
    faults = {"moved_after": half, "move": pixels / stack.info.width, "turn": degrees}
    try:
        capture(Plan(dome=True, segment=False), replay(path, **faults if pixels or degrees else {}), out)
    except RtilabError:
        return f"stopped, {len(CaptureFolder(out).frames)}/{half} kept"
    folder = CaptureFolder(out)
    faults = sum(entry["event"] == "fault" for entry in folder.entries)
    if not pixels and not degrees:
        return f"{faults} alarms, {len(list(out.glob('extras/*')))} tests"
    is_moved = {
        index: (out / record.file).read_bytes() != stack.frames[index].read_bytes()
        for index, record in folder.frames.items()
    }
    if all(is_moved.values()):
        return "all shot again"
    misses = [
        each.gap(true_matrix(pixels, degrees, each.shape) if is_moved[index] else np.eye(3))
        for index, each in stack_displacements(folder).items()
    ]
    return f"absorbed, {np.mean(misses):.1f} px"


if __name__ == "__main__":
    print(f"{'':18}", *(f"{name:20}" for name in MOVES))
    for path in map(Path, sys.argv[1:]):
        print(f"{path.name:18}", end=" ")
        for move in MOVES.values():
            with tempfile.TemporaryDirectory() as out:
                print(f"{outcome(path, *move, Path(out)):20}", end=" ", flush=True)
        print()
