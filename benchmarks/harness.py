"""Timing rawt and a peer in turn, after checking that they give the same result."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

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
    tolerance: float | None = 1e-4  # None: the results are not meant to be equal
    same_library: bool = False  # then no pause is needed, and many short turns cancel drift better


@dataclass
class Row:
    name: str
    peer_name: str
    ratios: list[float]
    seconds: float | None = None

    @property
    def ratio(self):
        return statistics.median(self.ratios)

    def __str__(self):
        low, _, high = statistics.quantiles(self.ratios, n=4)
        cells = [self.name, self.peer_name, figure(self.ratio), f"{figure(low)} to {figure(high)}"]
        return "| " + " | ".join([*cells, duration(self.seconds)]) + " |"


HEADER = "| Work | Peer | Ratio | Middle half | rawt's time |\n|---|---|---|---|---|"


def summary(name, rows, worst=5):
    """The geometric mean of some rows, turn by turn, and the worst of them."""
    means = [statistics.geometric_mean(turn) for turn in zip(*(row.ratios for row in rows))]
    yield Row(f"{name}, geometric mean", rows[0].peer_name, means)
    for row in sorted(rows, key=lambda row: -row.ratio)[:worst]:
        yield replace(row, name=f"Among the worst: {row.name}")


def figure(ratio):
    return f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:#.2g}"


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


def on_host(result):
    result = bare(result)
    if isinstance(result, int | float | list | np.generic):
        return np.asarray(result)
    return rawt.wrap(result).to_backend("numpy")


def require_same(ours, peer, tolerance, check_dtype=True):
    results = (r if isinstance(r, tuple) else (r,) for r in (ours, peer))
    for got, wanted in zip(*results, strict=True):
        got, wanted = rawt.wrap(on_host(got)), rawt.wrap(on_host(wanted))
        sizes = np.abs(wanted.to_numpy().astype(complex))
        scale = float(sizes.max(initial=0, where=np.isfinite(sizes))) * tolerance
        rawt.testing.assert_close(got, wanted, rtol=0, atol=scale, check_dtype=check_dtype)


def seconds_per_call(function, calls):
    start = time.perf_counter()
    for _ in range(calls):
        result = function()
    wait_for(result)
    return (time.perf_counter() - start) / calls


def run(race, rounds):
    if race.tolerance is not None:
        require_same(race.ours(), race.peer(), race.tolerance)
    once = {f: min(seconds_per_call(f, 1) for _ in range(2)) for f in (race.ours, race.peer)}
    calls, turns = {f: max(round(SAMPLE / seconds), 1) for f, seconds in once.items()}, rounds
    if race.same_library:
        count, turns = (2000, 4 * rounds) if max(once.values()) < 1e-4 else (1, 8 * rounds)
        calls = dict.fromkeys(calls, count)
    times = {race.ours: [], race.peer: []}
    for turn in range(turns):
        for function in list(times)[:: 1 if turn % 2 else -1]:
            if not race.same_library:
                time.sleep(PAUSE)
                wait_for(function())  # wakes the threads and fills the caches
            times[function].append(seconds_per_call(function, calls[function]))
    ratios = [ours / peer for ours, peer in zip(*times.values())]
    return Row(race.name, race.peer_name, ratios, statistics.median(times[race.ours]))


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
