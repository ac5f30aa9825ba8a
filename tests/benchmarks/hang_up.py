"""End the console mid-capture many times: `python -m tests.benchmarks.hang_up [RUNS]`."""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.acquire.hang_up import hang_up

if __name__ == "__main__":
    endings = Counter()
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 30):
        way = ("close", "close", "close", "terminate", "stall")[seed % 5]
        with tempfile.TemporaryDirectory() as home:
            status, folder = hang_up(Path(home), "console", way, random.Random(seed).random() / 2)
        endings[f"{way}: exit {status}, {folder.outcome}"] += 1
    print(*(f"{count} × {ending}" for ending, count in endings.items()), sep="\n")
