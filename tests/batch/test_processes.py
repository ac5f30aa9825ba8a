"""Real worker processes, here and under a real Dask scheduler."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from distributed import Client

from rtilab import RtilabError
from rtilab.batch import cluster, inputs
from rtilab.batch.api import run_batch
from tests.batch.trees import contents, statuses, table, write_maps

MAPS = [f"{number}.npy" for number in range(12)]


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def start():
    """Start `python -m ...`, and end it with the test."""
    processes = []

    def start(*arguments, **options):
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-m", *map(str, arguments)]
        processes.append(subprocess.Popen(command, env=environment, **options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def test_many_items_share_few_processes_and_a_crash_costs_one(tree, out, faults):
    write_maps(tree, *(f"{number}.npy" for number in range(40)), "20/crash.npy")
    batch = run_batch("topo params", tree, out, jobs=2)
    assert batch.counts == {"done": 40, "skipped": 0, "failed": 1}
    assert "crashed (Abort" in table(out)["20/crash.npy"]["error"]
    assert [float(table(out)[f"{number}.npy"]["Sq"]) for number in range(40)] == pytest.approx(range(1, 41))
    assert len(faults.readers()) <= 3 and all(has_ended(pid) for pid, _ in faults.readers())
    assert {path.name for path in out.iterdir()} <= {
        ".rtilab-batch.json",
        ".lock",
        "rtilab-batch.json",
        "index.html",
        "results.csv",
        "items",
    }


def test_large_items_go_one_at_a_time(tree, out, faults, monkeypatch):
    monkeypatch.setattr(inputs, "SMALL_FRAME_PIXELS", 10)
    assert run_batch("topo params", write_maps(tree, *MAPS), out).counts["done"] == 12
    assert len(faults.readers()) == 1


def test_an_item_that_hangs_is_given_up(tree, out, faults):
    [item] = run_batch("topo params", write_maps(tree, "hang.npy"), out, timeout=0.5).items
    assert item.error == "stopped after 0.5 seconds"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_batch_leaves_no_process_and_continues(tree, out, faults, start, how):
    write_maps(tree, "a.npy", "hang.npy")
    command = start(
        "rtilab", "batch", "topo", "params", tree, "-o", out, "--jobs", 1,
        stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )  # fmt: skip
    wait_for(lambda: faults.has_hung)
    command.send_signal(how)
    assert command.communicate()[1] == (b"rtilab: interrupted\n" if how == signal.SIGINT else b"")
    wait_for(lambda: all(has_ended(pid) for pid, _ in faults.readers()))
    assert statuses(run_batch("topo params", tree, out)) == {"a.npy": "skipped", "hang.npy": "done"}


def test_a_cluster_that_loses_a_worker_gives_the_local_results(tree, out, faults, start, tmp_path):
    write_maps(tree, *MAPS, "5/hang.npy", "7/crash.npy")
    (tree / "empty.npy").touch()
    file, loopback = tmp_path / "scheduler.json", ["--host", "127.0.0.1", "--no-dashboard"]
    loopback += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
    scheduler = start("dask", "scheduler", "--port", 0, *loopback)
    wait_for(lambda: file.exists() and file.read_text().endswith("}"))
    address = json.loads(file.read_text())["address"]
    alone = ["--nthreads", 1, "--no-nanny", "--local-directory", tmp_path]
    workers = {each.pid: each for each in (start("dask", "worker", *loopback, *alone) for _ in range(2))}
    with Client(address, timeout=300) as client:
        client.wait_for_workers(2, timeout=300)

    background = ThreadPoolExecutor(1)
    running = background.submit(run_batch, "topo params", tree, out, scheduler=address)
    wait_for(lambda: faults.has_hung or running.done())
    [(helper, victim)] = faults.readers("hang.npy")
    workers[victim].kill()
    assert running.result(300).counts == {"done": 13, "skipped": 0, "failed": 2}
    assert {parent for _, parent in faults.readers("hang.npy")} == set(workers)
    wait_for(lambda: has_ended(helper))
    run_batch("topo params", tree, tmp_path / "local")
    assert contents(out) == contents(tmp_path / "local")

    (faults.folder / "hung").unlink()
    running = background.submit(run_batch, "topo params", tree, out, scheduler=address, redo=True)
    wait_for(lambda: faults.has_hung or running.done())
    scheduler.kill()
    with pytest.raises(RtilabError, match="lost the scheduler"):
        running.result(300)


@pytest.mark.parametrize("form", ["127.0.0.1:{}", "tpc://127.0.0.1:{}", "127.0.0.1:{}x"])
def test_no_scheduler_at_the_address(tree, out, monkeypatch, form):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = form.format(silent.getsockname()[1])
        with pytest.raises(RtilabError, match="no Dask scheduler answers"):
            run_batch("topo params", write_maps(tree, "a.npy"), out, scheduler=address)
