"""A comparison with its page: both visits under one movable light."""

import base64
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rtilab.condition.compare import CompareOptions, Visits, compared
from rtilab.condition.comparison import FILE_PATTERNS, KEYS, KIND, Comparison
from rtilab.condition.visit import TO_LINEAR
from rtilab.core.analysis import Analysis, input_files
from rtilab.core.documents import validated
from rtilab.core.files import PathLike
from rtilab.core.outputs import check_folder
from rtilab.core.text import printable
from rtilab.core.threads import thread_map
from rtilab.relight.fitting import fit
from rtilab.report.pictures import textures, viewer_data
from rtilab.report.templating import fill_template
from rtilab.segment.options import stored_files
from rtilab.stack.encoding import SRGB, to_display
from rtilab.stack.frame import Frame
from rtilab.stack.lights import Lights
from rtilab.stack.manifest import Subject
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.region import Region
from rtilab.stack.subject import folder_of, read_subject, subject_of

_HOURS_IN = {"years": 8766, "days": 24, "hours": 1, "minutes": 1 / 60}


class ComparisonReport(Comparison):
    def writers(self) -> dict[str, Callable[[Path], object]]:
        return {"compare.html": self._write_page, **super().writers()}

    def _write_page(self, path: Path) -> None:
        chart = self._chart(path.with_name("areas.png")) if len(self.visits) > 2 else None
        viewer = viewer_data(self.first, {"changes": self.label_map()})[0]
        viewer["later"] = textures(
            fit(self._later_planes()).in_memory(), self.pose.turned_back(self.pose.warped(self.last.normals))
        )
        values = {"comparison": self, "subject": self._subject(), "names": self._names(), "chart": chart}
        path.write_bytes(fill_template("compare.html", viewer=viewer, spots=[], **values))

    def _subject(self) -> Subject:
        """What the visits share. A folder named "before" names no object, but the one that holds it may."""
        first, homes = self.stacks[0], {folder_of(stack.path).resolve().parent for stack in self.stacks}
        subject = subject_of(first).model_copy(update={"stage": "", "operator": ""})
        if not first.arrays and not read_subject(first.path).name and len(homes) == 1:
            return subject.model_copy(
                update={"name": f"{homes.pop().name}: {subject.name} to {self.visits[-1]['stack']}"}
            )
        return subject

    def _names(self) -> list[str]:
        stages = [subject_of(stack).stage for stack in self.stacks]
        return [
            row["stack"] + f" ({stage})" * bool(stage) for row, stage in zip(self.visits, stages, strict=True)
        ]

    def _later_planes(self) -> Planes:
        """The last visit, as if it had been shot in the first one's place and at its exposure."""
        (height, width), own = self.first.shape, self.last.planes
        info = replace(
            own.info, width=width, height=height, dtype=np.dtype(np.uint8), is_colour=True, encoding=SRGB
        )
        lights = Lights(self.pose.turned_back(own.lights.directions))
        planes = Planes(info, lights, Region(0, 0, width, height), Layers(grey=False, display=1))
        table = to_display(TO_LINEAR / np.float32(self.found.exposure))

        def add(place: int) -> None:
            frame = self.pose.warped(own.display.view(own.indices[place]))
            planes.add(place, Frame.of(table.take(frame), info))

        thread_map(add, range(len(lights)))
        return planes

    def _chart(self, path: Path) -> str:
        """Plot area against time, and return the picture as a page embeds it."""
        from rtilab.learning.plots import plotting

        times, axis = [row["visit"] for row in self.visits], "Visit"
        if (hours := [row["hours"] for row in self.visits])[-1] is not None:
            unit = next((name for name, each in _HOURS_IN.items() if np.ptp(hours) >= 3 * each), "minutes")
            times, axis = (
                [each / _HOURS_IN[unit] for each in hours],
                f"{unit.capitalize()} since the first visit",
            )
        with plotting(path, size=(8, 6.5)) as unused:
            figure, curves = unused.figure, self.curves()
            unused.remove()
            palettes = (
                {key.name: key.colour for key in KEYS},
                {name: each.display_colour for name, each in self.classes.items()},
            )
            charts = zip(figure.subplots(2, sharex=True), curves.items(), palettes, strict=True)
            for axes, (title, areas), colours in charts:
                lines = [
                    axes.plot(times, areas[name], "o-", c=colours.get(name, "grey"))[0] for name in areas
                ]
                axes.legend(
                    lines, [printable(name)[:40] for name in areas], loc="upper left", bbox_to_anchor=(1, 1)
                )
                axes.set(title=title, ylabel=f"Area, {self.units.name}²")
            axes.set(xlabel=axis, **({"xticks": times} if axis == "Visit" else {}))
        return f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"


def compare_stacks(visits: Visits, out: PathLike | None = None, **options: Any) -> Comparison:
    """Map what changed in colour, gloss or relief from the first visit to the last.

    Parameters
    ----------
    visits : sequence of paths or Stacks, or one path
        The stacks, the earliest first, or a folder that holds them.
    out : path, optional
        The folder to write.
    **options
        Those of `open_stack`, and those of `segment_stack` that decide the region and the classes. They apply
        to the first visit.

    Returns
    -------
    Comparison
        Places are in pixels of the first visit's frame. Areas are in mm² if its scale is known, else in
        pixels.
    """
    stacks, choices = validated(CompareOptions, options).opened(visits)
    if out is not None:
        inputs = [*(path for stack in stacks for path in stack.files), *input_files(choices)]
        check_folder(out, KIND, FILE_PATTERNS, inputs)
    result = ComparisonReport(**vars(compared(stacks, choices)))
    if out is not None:
        result.save(out)
    return result


COMPARE = Analysis(
    CompareOptions,
    compare_stacks,
    ("visits", "changes", "changed_share"),
    "visits",
    takes_several=True,
    also_reads=stored_files,
)
