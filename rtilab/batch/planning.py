"""Decide which items there are, and which of them need work."""

import json
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from rtilab.batch.finding import PICKERS, walk
from rtilab.batch.inputs import digest, files_of, is_large, is_stack, stamp_of
from rtilab.batch.records import Job, whole_record
from rtilab.batch.result import BatchItem
from rtilab.core.analysis import Analysis, flags_of
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError, explain, some, unknown
from rtilab.core.files import sha256
from rtilab.core.progress import track
from rtilab.core.text import as_file_name
from rtilab.core.version import VERSION
from rtilab.registry import load_analysis
from rtilab.stack.matching import images_in

_LEAST_FRAMES = 3


def file_options(analysis: Analysis) -> list[str]:
    return [name for name, flag in flags_of(analysis.options) if flag.metavar == "FILE"]


def plain_options(analysis: Analysis, options: dict[str, Any]) -> dict[str, Any]:
    """Checked, as any process can take them, and equal however they were spelt."""
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    valid = [name for name, flag in flags_of(analysis.options) if not flag.is_for_one_item]
    for name in given.keys() - valid:
        raise RtilabError(unknown("option", name, valid))
    for name in given.keys() & file_options(analysis):
        if not isinstance(value := given[name], str | Path):
            raise RtilabError(f"{name}: a batch takes paths, text and numbers, not {type(value).__name__}")
        if not Path(value).is_file():
            raise RtilabError(f"{name}: there is no file {value}")
        given[name] = Path(value).absolute()
    checked = validated(analysis.options, given)
    analysis.check(checked)
    plain = json.loads(json.dumps(checked.model_dump(include=set(given)), default=str))
    return dict(sorted(plain.items()))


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
        files = self.options.keys() & file_options(load_analysis(self.analysis))
        named = {name: sha256(Path(self.options[name])) for name in files}
        return digest([self.analysis, VERSION, self.options | named])

    def name_of(self, source: Path) -> str:
        return source.relative_to(self.tree).as_posix()

    def plan(self) -> Plan:
        analysis, settings = load_analysis(self.analysis), self.settings
        found = walk(self.tree, PICKERS[analysis.takes], self.out)
        plan = Plan(notes=found.notes + (self._unlisted(found.barren) if analysis.takes == "stacks" else []))
        plan.settled += [_failed(self.name_of(folder), error) for folder, error in found.unreadable.items()]
        frames: set[Path] = set()
        # Stacks come first, so that their frames are not taken for height maps.
        for source in track(sorted(found.items, key=is_stack, reverse=True), "Looking", len(found.items)):
            name = self.name_of(source)
            is_wanted = fnmatchcase(name.casefold(), (self.match or "*").casefold()) and source not in frames
            try:
                files = files_of(source, analysis)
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
            None if self.redo or load_analysis(self.analysis).always_runs else whole_record(self.out / folder)
        )
        earlier = earlier if earlier and earlier.settings == settings else None
        if earlier and earlier.stamp == stamp:
            plan.settled.append(BatchItem.of(name, folder, earlier, is_skipped=True))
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
