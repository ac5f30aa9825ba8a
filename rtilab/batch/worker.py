"""The process that analyses items, one after another: a line of JSON in for each, and lines of JSON out."""

import gc
import json
import os
import queue
import shutil
import threading
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from PIL import Image

from rtilab.batch.finding import is_capture
from rtilab.batch.inputs import content_of, is_stack
from rtilab.batch.records import RECORD, SCRATCH, THUMBNAIL, Findings, Job, Record, Share, whole_record
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError, explain
from rtilab.core.files import read_json, replacing, write_json
from rtilab.core.ownership import files_under
from rtilab.core.progress import announcing
from rtilab.core.version import VERSION
from rtilab.registry import load_analysis
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.manifest import Subject
from rtilab.stack.subject import read_subject
from rtilab.stack.verify import altered_files

THUMBNAIL_SIDE = 320


def _check(job: Job) -> None:
    if job.rtilab != VERSION:
        raise RtilabError(f"a worker has rtilab {VERSION}; install {job.rtilab} on every machine")
    if not Path(job.out, SCRATCH).is_dir():
        raise RtilabError(f"a worker cannot see {job.out}; every machine needs the folders at the same paths")


def _keep(folder: Path, record: Record) -> Record:
    with replacing(folder / RECORD) as scratch:
        write_json(scratch, record.model_dump(mode="json"))
    return record


def _run(job: Job, folder: Path) -> Findings:
    analysis = load_analysis(job.analysis)
    out = folder / analysis.name_in_batch(validated(analysis.options, job.options))
    result = analysis.run(Path(job.source), **({"out": out} if analysis.writes else {}), **job.options)
    # Frames can be just as they were saved, and still be of no kind that we can show.
    with suppress(RtilabError):
        image = Image.fromarray(np.ascontiguousarray(result.picture())).convert("RGB")
        image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
        image.save(folder / THUMBNAIL, quality=85)
    classes = tuple(
        Share(
            **{key: row[key] for key in Share.model_fields.keys() & row.keys() - {"colour"}},
            colour=row["display_colour"],
            appearance=row.get("colour"),
        )
        for row in result.class_rows()
    )
    source = Path(job.source)
    subject = read_subject(source) if is_stack(source) else Subject()
    # Verifying has just read every file, and would have failed.
    altered = altered_files(CaptureFolder(source)) if is_capture(source) and job.analysis != "verify" else {}
    return Findings(
        values=dict(result.figures()),
        classes=classes,
        notes=tuple(result.notes),
        name=subject.name,
        accession=subject.accession,
        altered=tuple(f"{file} {fault}" for file, fault in altered.items()),
    )


def _carry_over(old: Path, fresh: Path) -> None:
    """Keep whatever the user put in the item's folder."""
    ours = read_json(old / RECORD).get("outputs", ())
    for name in files_under(old, old) if old.is_dir() else ():
        if name not in ours and not (fresh / name).exists() and not (old / name).is_dir():
            (fresh / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(old / name, fresh / name, follow_symlinks=False)


def _analyse(job: Job, content: str, say: Callable[[str], None]) -> Record:
    """The item's folder is replaced whole, and only by a finished result."""
    scratch, folder = Path(job.out, SCRATCH, uuid.uuid4().hex), Path(job.out, job.folder)
    (fresh := scratch / "new").mkdir(parents=True)
    try:
        with announcing(say):
            findings = _run(job, fresh)
        files = sorted(filter(Path.is_file, fresh.rglob("[!.]*")))
        sizes = {path.relative_to(fresh).as_posix(): path.stat().st_size for path in files}
        record = Record(
            settings=job.settings, stamp=job.stamp, content=content, outputs=sizes, findings=findings
        )
        _keep(fresh, record)
        _carry_over(folder, fresh)
        folder.parent.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            folder.rename(scratch / "old")
        fresh.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return record


def answer(job: Job, say: Callable[[str], None]) -> dict[str, Any]:
    """`refused` stops the batch, `failed` is about this item alone, and `record` is its result."""
    blame = "refused"
    try:
        _check(job)
        blame = "failed"
        content, folder = content_of([*map(Path, job.files)]), Path(job.out, job.folder)
        earlier = whole_record(folder) if content == job.known_content else None
        if earlier:
            record = _keep(folder, earlier.model_copy(update={"stamp": job.stamp}))
        else:
            record = _analyse(job, content, say)
    except Exception as error:
        if os.environ.get("RTILAB_DEBUG"):
            traceback.print_exc()
        return {blame: explain(error)}
    return {"record": record.model_dump(mode="json"), "skipped": earlier is not None}


def _listen(requests: TextIO, jobs: queue.SimpleQueue[str]) -> None:
    for line in requests:
        jobs.put(line)
    # Whoever started us has finished or been killed, and the item may be another worker's by now.
    os._exit(0)


def serve() -> None:
    # Libraries that read or print must not touch the conversation.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)

    def send(reply: dict[str, Any]) -> None:
        replies.write(json.dumps(reply) + "\n")
        replies.flush()

    jobs = queue.SimpleQueue[str]()
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    while True:
        job = Job(**json.loads(jobs.get()))
        send(answer(job, lambda message: send({"say": message})))
        if job.is_large:
            gc.collect()


if __name__ == "__main__":
    serve()
