"""Long-lived worker processes, each with one job at a time, so that a crash costs that job alone.

The standard pools do not serve: a crash breaks all their jobs, and they run the user's script again.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import Any

from rtilab.batch.records import Job
from rtilab.core.progress import announce
from rtilab.core.threads import thread_count

Reply = dict[str, Any]
Replies = Generator[tuple[Job, Reply], None, None]
# Our own threads fill the cores. More would only compete, and round differently on each machine.
_SERIAL = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class _Worker:
    def __init__(self, threads: int) -> None:
        limits = _SERIAL | {"RTILAB_THREADS": str(threads)}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "rtilab.batch.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **limits, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            # Ctrl+C is for us to handle. The worker ends when its input closes.
            start_new_session=True,
        )

    def ask(self, job: Job) -> Reply:
        requests, replies = self.process.stdin, self.process.stdout
        assert requests and replies
        watchdog = threading.Timer(job.timeout or threading.TIMEOUT_MAX, self._time_out)
        self._is_late = False
        watchdog.start()
        try:
            with suppress(OSError, ValueError):
                requests.write(json.dumps(vars(job)).encode() + b"\n")
                requests.flush()
                for line in replies:
                    if "say" not in (reply := dict(json.loads(line))):
                        return reply
                    announce(reply["say"])
        finally:
            watchdog.cancel()
        self.close()
        return {
            "failed": f"stopped after {job.timeout:g} seconds" if self._is_late else self._cause_of_death()
        }

    def _time_out(self) -> None:
        self._is_late = True
        self.process.kill()

    def _cause_of_death(self) -> str:
        if (status := self.process.returncode) == -9:
            return "its process was killed, perhaps for lack of memory"
        return f"its process crashed ({signal.strsignal(-status) if status < 0 else f'status {status}'})"

    def close(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


class Pool:
    """Starts a process for each job that finds none idle. Any thread may call `run`."""

    def __init__(self, threads: int) -> None:
        self._threads, self._lock = threads, threading.Lock()
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._is_closed = False

    def run(self, job: Job) -> Reply:
        with self._lock:
            if self._is_closed:
                return {"failed": "interrupted"}
            self._idle = [worker for worker in self._idle if worker.process.poll() is None]
            self._busy.add(worker := self._idle.pop() if self._idle else _Worker(self._threads))
        reply = worker.ask(job)
        with self._lock:
            self._busy.remove(worker)
            self._idle.append(worker)
        return reply

    def release_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def stop(self) -> None:
        """End the jobs that are running, and take no more."""
        with self._lock:
            self._is_closed = True
            for worker in self._busy:
                worker.process.kill()


def run_locally(jobs: Sequence[Job], at_once: int | None) -> Replies:
    """Small items side by side, then large ones in turn on all the cores."""
    cores = thread_count()
    for is_large, width in ((False, at_once or cores), (True, at_once or 1)):
        if group := [job for job in jobs if job.is_large == is_large]:
            yield from _run_group(group, width, max(1, cores // min(width, len(group))))


def _run_group(jobs: Sequence[Job], width: int, threads: int) -> Replies:
    pool, lanes = Pool(threads), ThreadPoolExecutor(width)
    try:
        # The first goes alone: it compiles for all, and finds any mistake in the options.
        for wave in (jobs[:1], jobs[1:]):
            running = {lanes.submit(pool.run, job): job for job in wave}
            for future in as_completed(running):
                yield running[future], future.result()
    finally:
        pool.stop()
        lanes.shutdown(cancel_futures=True)
        pool.release_idle()
