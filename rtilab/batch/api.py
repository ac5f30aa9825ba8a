"""Run one analysis over a tree."""

import json
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any

from filelock import FileLock, Timeout
from natsort import natsorted
from pydantic import Field

from rtilab.batch.cluster import run_on_cluster
from rtilab.batch.finding import MARKER
from rtilab.batch.planning import Request, plain_options
from rtilab.batch.pool import Reply, run_locally
from rtilab.batch.records import SCRATCH, Job, Record
from rtilab.batch.result import INDEX, KIND, TABLE, Batch, BatchItem
from rtilab.core.documents import Document, FormatOne, Number, read_document, validated
from rtilab.core.errors import RtilabError, unknown
from rtilab.core.files import PathLike, write_durably
from rtilab.core.outputs import check_folder
from rtilab.core.progress import track
from rtilab.learning.datasets import visible_entries
from rtilab.registry import ANALYSES, load_analysis

MAX_JOBS = 256


class _Marker(Document):
    format: FormatOne = 1
    analysis: str


class _Running(Document):
    jobs: Annotated[int, Field(ge=1, le=MAX_JOBS)] | None = None
    timeout: Annotated[Number, Field(gt=0, le=1e6)] | None = None
    scheduler: Annotated[str, Field(min_length=1)] | None = None


def run_batch(
    analysis: str,
    tree: PathLike,
    out: PathLike,
    *,
    match: str | None = None,
    redo: bool = False,
    jobs: int | None = None,
    timeout: float | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Batch:
    """Analyse every item under a folder, and write a folder for each, results.csv and index.html.

    Parameters
    ----------
    analysis : str
        Named as on the command line, such as "segment" or "topo params".
    tree : path
        The folder to search, to any depth.
    out : path
        A new or empty folder, or that of an earlier batch of the same analysis.
    match : str, optional
        A pattern for the items' paths in the tree, such as "*.x3p".
    redo : bool
        Also analyse the items whose results are up to date.
    jobs : int, optional
        How many items run at once on this machine.
    timeout : float, optional
        Seconds allowed for each item.
    scheduler : str, optional
        The address of a Dask scheduler that runs the items instead.
    **options
        The keywords of the analysis's own function, with models and masks as paths.

    Returns
    -------
    Batch
        An item that fails is in `failed`. It raises nothing, unless all fail for one reason.
    """
    if (analysis := " ".join(analysis.lower().split())) not in ANALYSES:
        raise RtilabError(unknown("analysis", analysis, ANALYSES))
    running = validated(_Running, {"jobs": jobs, "timeout": timeout, "scheduler": scheduler})
    if jobs and scheduler:
        raise RtilabError("`jobs` is for this machine; on a cluster, each worker's number of threads decides")
    tree, out, options = (
        Path(tree).absolute(),
        Path(out).absolute(),
        plain_options(load_analysis(analysis), options),
    )
    _check_folders(analysis, tree, out)
    request = Request(analysis, tree, out, options, match, redo, running.timeout)
    plan = request.plan()
    replies = run_on_cluster(plan.jobs, scheduler) if scheduler else run_locally(plan.jobs, running.jobs)
    with _locked(out, analysis), closing(replies):
        items = plan.settled + [
            _answered(request.name_of(Path(job.source)), job, reply)
            for job, reply in track(replies, f"Analysing {load_analysis(analysis).takes}", len(plan.jobs))
        ]
        if len(items) > 1 and len(errors := {item.error for item in items}) == 1 and not items[0].record:
            # The options are at fault, and the table of an earlier run is worth more than this one.
            raise RtilabError(f"all {len(items)} items failed alike: {errors.pop()}")
        items = natsorted(items, key=lambda item: (item.name.casefold(), item.folder))
        batch = Batch(analysis, tree, out, options, items, plan.notes)
        batch.save()
    return batch


def _answered(name: str, job: Job, reply: Reply) -> BatchItem:
    if "refused" in reply:
        raise RtilabError(reply["refused"])
    if "failed" in reply:
        return BatchItem(name, job.folder, "failed", error=reply["failed"])
    return BatchItem.of(name, job.folder, validated(Record, reply["record"]), is_skipped=reply["skipped"])


def _check_folders(analysis: str, tree: Path, out: Path) -> None:
    if not tree.is_dir():
        raise RtilabError(f"{tree} {'is a file' if tree.exists() else 'does not exist'}; give a folder")
    check_folder(out, KIND, ())
    if tree.resolve().is_relative_to(out.resolve()):
        raise RtilabError(f"{out} holds the input; give the batch a folder of its own")
    held = visible_entries(out) if out.exists() else []
    if held and out / MARKER not in held:
        raise RtilabError(f"{out} holds other files; give the batch a folder of its own")
    # The marker alone is what a refused run leaves.
    if len(held) > 1 and (other := read_document(_Marker, out / MARKER).analysis) != analysis:
        raise RtilabError(f"{out} holds the results of '{other}'; give '{analysis}' a folder of its own")
    check_folder(out, KIND, [TABLE, INDEX])


@contextmanager
def _locked(out: Path, analysis: str) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / ".lock").acquire(timeout=0)
    except Timeout:
        raise RtilabError(f"another batch is writing to {out}") from None
    with lock:
        write_durably(out / MARKER, json.dumps(_Marker(analysis=analysis).model_dump()).encode())
        (out / SCRATCH).mkdir(exist_ok=True)
        try:
            yield
        finally:
            shutil.rmtree(out / SCRATCH, ignore_errors=True)
