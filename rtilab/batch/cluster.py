"""Run the jobs on a Dask cluster.

A Dask worker hands each job to a process of its own. An item that crashed the worker itself would be tried
on the others in turn, and would take their jobs down with it.
"""

import json
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from rtilab.batch.pool import Pool, Replies, Reply
from rtilab.batch.records import Job
from rtilab.core.errors import RtilabError
from rtilab.core.progress import announce
from rtilab.core.threads import thread_count

CONNECT_SECONDS = 10

_small, _large = Pool(1), Pool(thread_count())
_one_large_at_a_time = threading.Lock()


def _run(text: str) -> Reply:
    if not (job := Job(**json.loads(text))).is_large:
        return _small.run(job)
    with _one_large_at_a_time:
        return _large.run(job)


def _release() -> None:
    _small.release_idle()
    _large.release_idle()


def _connect(address: str) -> Any:
    if not find_spec("distributed"):
        raise RtilabError("`scheduler` needs Dask; run: pip install 'rtilab[cluster]'")
    from distributed import Client
    from distributed.comm import get_address_host_port

    try:
        # A client that meets a malformed address hangs when it is collected.
        get_address_host_port(address)
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise RtilabError(f"no Dask scheduler answers at {address} ({error})") from None


def run_on_cluster(jobs: Sequence[Job], address: str) -> Replies:
    """The scheduler gives a lost worker's jobs to the others."""
    if not jobs:
        return
    with _connect(address) as client:
        from distributed import KilledWorker, as_completed

        if not client.nthreads():
            announce(f"Waiting for a worker: run 'dask worker {address}'.")
        # As text, a job is nothing that Dask would look into for tasks and keys.
        futures = client.map(_run, [json.dumps(vars(job)) for job in jobs], pure=False, key="rtilab")
        by_key = {future.key: job for future, job in zip(futures, jobs, strict=True)}
        finished = as_completed(futures, loop=client.loop)
        for future in finished:
            try:
                reply = future.result()
            except KilledWorker:
                reply = {"failed": "every Dask worker that tried it was lost"}
            except (CancelledError, OSError):
                raise RtilabError(f"lost the scheduler at {address}; run again to continue") from None
            # Or else Dask would work it out again if the worker that holds the reply were lost.
            future.release()
            yield by_key[future.key], reply
        with suppress(OSError):
            client.run(_release, on_error="ignore")
