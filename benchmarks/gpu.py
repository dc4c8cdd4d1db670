"""Run the GPU benchmarks and then the GPU matrix within a time limit, and print their tables."""

import argparse
import os
import re
import statistics
import sys
import time
from collections import Counter, defaultdict
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

import rawt

from . import gpu_calls, harness

PAIRS = {
    "On CuPy, over bare CuPy": ("cupy", "cupy"),
    "On CuPy, over PyTorch": ("cupy", "torch"),
    "On PyTorch, over PyTorch": ("torch", "torch"),
}


def gpus_by_library():
    """The names of the GPUs of each library that has any."""
    found = {"torch": [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]}
    if find_spec("cupy") and import_module("cupy").cuda.is_available():
        runtime = import_module("cupy").cuda.runtime
        properties = map(runtime.getDeviceProperties, range(runtime.getDeviceCount()))
        found["cupy"] = [device["name"].decode() for device in properties]
    return {library: names for library, names in found.items() if names}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def speed_table(libraries, shrink, deadline):
    torch.backends.cudnn.allow_tf32 = False  # rawt keeps float32 precision, so its peer must too
    pairs = {title: pair for title, pair in PAIRS.items() if set(pair) <= set(libraries)}
    ratios = defaultdict(dict)
    for title, (backend, peer) in pairs.items():
        with rawt.config(backend=backend, device="cuda", check_values=False):
            for race in gpu_calls.races(peer, shrink):
                if time.monotonic() < deadline:
                    ratios[title][race.name] = harness.run(race, 2).ratio
                    print(f"{title}: {race.name}", file=sys.stderr)
        if ratios[title]:
            ratios[title]["Geometric mean"] = statistics.geometric_mean(ratios[title].values())
    rows = [
        [name, *(f"{ratios[title][name]:.2f}" if name in ratios[title] else "" for title in pairs)]
        for name in (*(work.name for work in gpu_calls.WORK), "Geometric mean")
    ]
    return table(["Work, as rawt's time over the peer's", *pairs], rows)


class Tally:
    """A pytest plugin that counts the outcomes of each label, and ends the run at a deadline."""

    def __init__(self, deadline):
        self.deadline, self.selected, self.outcomes = deadline, set(), {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids):
        self.selected.update(ids)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.outcomes[report.nodeid] = report.outcome
        if time.monotonic() > self.deadline:
            pytest.exit("the time is up; compiled kernels are cached, so a second run gets further")

    def rows(self, labels):
        counts = Counter(
            (found[1], self.outcomes.get(test))
            for test in self.selected
            if (found := re.search(r"[\[-]((cupy|torch-cuda)(-gpu1)?)[\]-]", test))
        )
        kinds = ("passed", "failed", "skipped", None)
        return [[f"`{label}`", *(counts[label, kind] for kind in kinds)] for label in labels]


def matrix_table(libraries, deadline):
    """The table, and pytest's exit status."""
    firsts = [{"cupy": "cupy", "torch": "torch-cuda"}[library] for library in libraries]
    labels, tally = [*firsts, *(f"{label}-gpu1" for label in firsts)], Tally(deadline)
    workers = min(os.cpu_count(), 12)  # each holds a CUDA context for each library
    options = [f"--rawt-backends={','.join(labels)}", "-k", " or ".join(firsts), "-n", str(workers)]
    tests = Path(__file__).parents[1] / "tests"
    status = pytest.main([str(tests), *options, "-q", "--tb=short", "-m", "not download"], [tally])
    return table(
        ["Label", "Passed", "Failed", "Skipped", "Not reached"], tally.rows(labels)
    ), status


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--minutes", type=float, default=9, help="after which no more is started")
    parser.add_argument("--shrink", type=int, default=1, help="divides the benchmarks' sizes")
    args, start = parser.parse_args(), time.monotonic()
    gpus = gpus_by_library()
    if not gpus:
        parser.exit(1, "Neither CuPy nor PyTorch finds a GPU; install one that is built for CUDA\n")
    speed = speed_table(gpus, args.shrink, start + 20 * args.minutes)
    matrix, status = matrix_table(gpus, start + 60 * args.minutes)
    for library, names in gpus.items():
        print(f"\n{library} {import_module(library).__version__} on {', '.join(names)}")
    print("", matrix, "", speed, sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
