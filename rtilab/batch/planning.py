"""Decide which items there are, and which of them need work."""

import json
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from rtilab.batch.analyses import ANALYSES
from rtilab.batch.checks import FILE_OPTIONS
from rtilab.batch.finding import walk
from rtilab.batch.inputs import digest, is_large, is_stack, stamp_of
from rtilab.batch.records import Job, whole_record
from rtilab.batch.result import BatchItem
from rtilab.core.errors import RtilabError, explain, some
from rtilab.core.files import sha256
from rtilab.core.progress import track
from rtilab.core.text import as_file_name
from rtilab.core.version import VERSION
from rtilab.stack.matching import images_in

_LEAST_FRAMES = 3


def plain_options(options: dict[str, Any]) -> dict[str, Any]:
    """As any process can take them, and equal whether a default is left out or given as None or False."""
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    if isinstance(given.get("names"), str):
        given["names"] = given["names"].split(",")
    for name, value in given.items():
        if name in FILE_OPTIONS and isinstance(value, str | Path) and not Path(value).is_file():
            raise RtilabError(f"{name}: there is no file {value}")
        try:
            value = str(Path(value).absolute()) if name in FILE_OPTIONS else value
            given[name] = json.loads(json.dumps(value))
        except TypeError:
            raise RtilabError(
                f"{name}: a batch takes paths, text and numbers, not {type(value).__name__}"
            ) from None
    return dict(sorted(given.items()))


@dataclass
class Plan:
    settled: list[BatchItem] = field(default_factory=list)
    """Up to date, or failed already."""
    jobs: list[Job] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Request:
    analysis: str
    tree: Path
    out: Path
    options: dict[str, Any]
    match: str | None
    redo: bool
    timeout: float | None

    @cached_property
    def settings(self) -> str:
        named = {name: sha256(Path(self.options[name])) for name in FILE_OPTIONS if name in self.options}
        return digest([self.analysis, VERSION, self.options | named])

    def name_of(self, source: Path) -> str:
        return source.relative_to(self.tree).as_posix()

    def plan(self) -> Plan:
        analysis, settings = ANALYSES[self.analysis], self.settings
        found = walk(self.tree, analysis.pick, self.out)
        plan = Plan(notes=found.notes + (self._unlisted(found.barren) if analysis.takes == "stacks" else []))
        plan.settled += [_failed(self.name_of(folder), error) for folder, error in found.unreadable.items()]
        frames: set[Path] = set()
        # Stacks come first, so that their frames are not taken for height maps.
        for source in track(sorted(found.items, key=is_stack, reverse=True), "Looking", len(found.items)):
            name = self.name_of(source)
            is_wanted = fnmatchcase(name.casefold(), (self.match or "*").casefold()) and source not in frames
            try:
                files = analysis.files(source)
                frames.update(files if is_stack(source) else ())
                if is_wanted:
                    self._place(plan, source, files, settings)
            except Exception as error:
                plan.settled += [_failed(name, explain(error))] * is_wanted
        if not (plan.settled or plan.jobs):
            wanted = f"{analysis.takes} that match '{self.match}'" if self.match else analysis.takes
            raise RtilabError("; ".join([f"{self.tree} holds no {wanted}", *plan.notes]))
        return plan

    def _place(self, plan: Plan, source: Path, files: list[Path], settings: str) -> None:
        name, stamp = self.name_of(source), stamp_of(files)
        folder = _folder_of(name)
        earlier = (
            None if self.redo or ANALYSES[self.analysis].always_runs else whole_record(self.out / folder)
        )
        earlier = earlier if earlier and earlier.settings == settings else None
        if earlier and earlier.stamp == stamp:
            plan.settled.append(BatchItem(name, folder, "skipped", earlier))
            return
        job = Job(
            analysis=self.analysis, options=self.options, rtilab=VERSION, settings=settings,
            source=str(source), files=list(map(str, files)), stamp=stamp,
            known_content=earlier.content if earlier else None,
            out=str(self.out), folder=folder, is_large=is_large(files), timeout=self.timeout,
        )  # fmt: skip
        plan.jobs.append(job)

    def _unlisted(self, folders: list[Path]) -> list[str]:
        names = [self.name_of(folder) for folder in folders if len(images_in(folder)) >= _LEAST_FRAMES]
        return [f"folders with images but no light list were left out: {some(names)}"] if names else []


def _folder_of(name: str) -> str:
    """The digest keeps apart names that differ only in case or punctuation, whatever else the tree holds."""
    return f"items/{as_file_name(name) or 'item'}-{digest(name)[:8]}"


def _failed(name: str, error: str) -> BatchItem:
    return BatchItem(name, _folder_of(name), "failed", error=error)
