"""Timing rawt and a peer in turn, after checking that they give the same result."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import rawt

PAUSE = 0.15  # seconds for one library's idle threads to stop spinning before the other runs
SAMPLE = 0.12  # seconds of calls in one sample


@dataclass
class Race:
    name: str
    peer_name: str
    ours: Callable
    peer: Callable
    target: float | None = None
    tolerance: float | None = 1e-4  # None: the results are not meant to be equal
    same_library: bool = False  # then no pause is needed, and many short turns cancel drift better


@dataclass
class Row:
    name: str
    peer_name: str
    ratios: list[float]
    target: float | None = None
    seconds: float | None = None

    @property
    def ratio(self):
        return statistics.median(self.ratios)

    def __str__(self):
        low, _, high = statistics.quantiles(self.ratios, n=4)
        target = "" if self.target is None else f"{self.target:g}"
        if self.target is not None and round(self.ratio, 2) > self.target:
            target += " (missed)"
        cells = [self.name, self.peer_name, f"{self.ratio:.2f}", f"{low:.2f} to {high:.2f}", target]
        return "| " + " | ".join([*cells, duration(self.seconds)]) + " |"


HEADER = "| Work | Peer | Ratio | Middle half | Target | rawt's time |\n|---|---|---|---|---|---|"


def duration(seconds):
    if seconds is None:
        return ""
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def bare(result):
    if isinstance(result, rawt.RawTensor):
        return result.unwrap()
    return getattr(result, "raw", result)  # eagerpy


def wait_for(result):
    """Block until work that was queued on a device has finished."""
    last = bare(result[-1] if isinstance(result, tuple) else result)
    if hasattr(last, "block_until_ready"):
        last.block_until_ready()
    elif getattr(last, "is_cuda", False):
        sys.modules["torch"].cuda.synchronize(last.device)
    elif type(last).__module__.startswith("cupy"):
        last.device.synchronize()


def require_agreement(race):
    if race.tolerance is None:
        return
    results = [race.ours(), race.peer()]
    for ours, peer in zip(*(r if isinstance(r, tuple) else (r,) for r in results), strict=True):
        expected = rawt.wrap(bare(peer)).to_backend("numpy")
        scale = float(np.abs(expected.to_numpy()).max()) * race.tolerance
        rawt.testing.assert_close(ours, expected, rtol=0, atol=scale)


def seconds_per_call(function, calls):
    start = time.perf_counter()
    for _ in range(calls):
        result = function()
    wait_for(result)
    return (time.perf_counter() - start) / calls


def run(race, rounds):
    require_agreement(race)
    once = min(seconds_per_call(race.ours, 1) for _ in range(2))
    calls, turns = max(round(SAMPLE / once), 1), rounds
    if race.same_library:
        calls, turns = (2000, 4 * rounds) if once < 1e-4 else (1, 8 * rounds)
    times = {race.ours: [], race.peer: []}
    for turn in range(turns):
        for function in list(times)[:: 1 if turn % 2 else -1]:
            if not race.same_library:
                time.sleep(PAUSE)
                wait_for(function())  # wakes the threads and fills the caches
            times[function].append(seconds_per_call(function, calls))
    ratios = [ours / peer for ours, peer in zip(*times.values())]
    return Row(race.name, race.peer_name, ratios, race.target, statistics.median(times[race.ours]))


def random(*shape, seed=0):
    """A float32 tensor on the default backend, from 0.5 to 1.5."""
    return rawt.random.uniform(shape, 0.5, 1.5, seed=seed)


def to_torch(t):
    """The same values for PyTorch as a peer, on the same device."""
    return t.to_backend("torch", None if t.device_type == "cuda" else "cpu").unwrap()


def with_settings(function, **settings):
    def call():
        with rawt.config(**settings):
            return function()

    return call
