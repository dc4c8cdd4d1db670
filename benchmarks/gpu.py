"""Run the GPU benchmarks and then the GPU matrix within a time limit, and print their tables."""

import argparse
import os
import re
import statistics
import sys
import time
from collections import Counter
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

import rawt

from . import gpu_calls, harness

TITLES = {"cupy": "CuPy", "torch": "PyTorch"}
SAMPLE, TURNS = 0.02, 7  # seconds of calls that are queued before one wait; samples of each side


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


def microseconds(race):
    """For a call of rawt's and for one of the peer's, which take turns."""
    if race.tolerance is not None:
        harness.require_same(race.ours(), race.peer(), race.tolerance)
    sides = [side for side in (race.ours, race.peer) if side]
    once = [min(harness.seconds_per_call(side, 1) for _ in range(3)) for side in sides]
    calls = [max(round(SAMPLE / seconds), 1) for seconds in once]
    turns = [list(map(harness.seconds_per_call, sides, calls)) for _ in range(TURNS)]
    return [1e6 * statistics.median(times) for times in zip(*turns)]


def speed_table(libraries, shrink, deadline):
    torch.backends.cudnn.allow_tf32 = False  # rawt keeps float32 precision, so its peer must too
    header, cells = ["Work, in µs"], {work.name: [] for work in gpu_calls.WORK}
    for library in sorted(libraries):
        header += [f"rawt on {TITLES[library]}", f"Bare {TITLES[library]}"]
        with rawt.config(backend=library, device="cuda", check_values=False):
            for race in gpu_calls.races(library, shrink):
                times = microseconds(race) if time.monotonic() < deadline else []
                shown = [f"{x:,.0f}" if x >= 20 else f"{x:.1f}" for x in times]
                cells[race.name] += [*shown, "", ""][:2]
                print(f"{library}: {race.name}", *shown, file=sys.stderr)
    return table(header, [[name, *row] for name, row in cells.items()])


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
