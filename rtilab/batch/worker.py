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

from rtilab.batch.analyses import ANALYSES
from rtilab.batch.inputs import content_of
from rtilab.batch.records import RECORD, SCRATCH, Job, Record, whole_record
from rtilab.core.errors import RtilabError, explain
from rtilab.core.files import replacing, write_json
from rtilab.core.progress import announcing
from rtilab.core.version import VERSION

_checked_settings: set[str] = set()


def _check(job: Job) -> None:
    if job.rtilab != VERSION:
        raise RtilabError(f"a worker has rtilab {VERSION}; install {job.rtilab} on every machine")
    if not Path(job.out, SCRATCH).is_dir():
        raise RtilabError(f"a worker cannot see {job.out}; every machine needs the folders at the same paths")
    if job.settings not in _checked_settings:
        ANALYSES[job.analysis].check(job.options)
        _checked_settings.add(job.settings)


def _keep(folder: Path, record: Record) -> Record:
    with replacing(folder / RECORD) as scratch:
        write_json(scratch, record.model_dump(mode="json"))
    return record


def _analyse(job: Job, content: str, say: Callable[[str], None]) -> Record:
    """The item's folder is replaced whole, and only by a finished result."""
    notes: list[str] = []

    def hear(message: str) -> None:
        (notes.append if message.startswith("note: ") else say)(message.removeprefix("note: "))

    scratch, folder = Path(job.out, SCRATCH, uuid.uuid4().hex), Path(job.out, job.folder)
    (fresh := scratch / "new").mkdir(parents=True)
    try:
        with announcing(hear):
            findings = ANALYSES[job.analysis].run(Path(job.source), fresh, **job.options)
        findings = findings.model_copy(update={"notes": (*findings.notes, *notes)})
        files = sorted(filter(Path.is_file, fresh.rglob("*")))
        sizes = {path.relative_to(fresh).as_posix(): path.stat().st_size for path in files}
        record = Record(
            settings=job.settings, stamp=job.stamp, content=content, outputs=sizes, findings=findings
        )
        _keep(fresh, record)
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
