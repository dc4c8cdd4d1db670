"""Windows, convolutions, running results and losses, on a million elements."""

import tracemalloc
from functools import partial

import numpy as np
import scipy.signal
import scipy.special

import rawt

from ..harness import Race, Row, run, with_settings

COUNT = 10**6
LANES = [((COUNT,), 0), ((1000, 1000), 0), ((1000, 1000), 1)]
windows = np.lib.stride_tricks.sliding_window_view


def normal(shape, dtype, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def frame_totals(x):
    return x.sliding_window_view(400)[::160].sum(axis=1)


def losses(dtype):
    """A name, the logits, the labels, and the options."""
    for rows, classes in [(1000, 1000), (32, 31_250)]:
        logits, labels, size = (
            normal((rows, classes), dtype),
            np.arange(rows),
            f"{classes:,} classes",
        )
        some, odds = np.where(labels % 7, labels, -100), scipy.special.softmax(logits[::-1], 1)
        yield f"{size}, ignored labels", logits, some, {"ignore_index": -100}
        yield f"{size}, smoothing", logits, labels, {"label_smoothing": 0.1}
        yield f"{size}, probabilities", logits, odds, {}


def scipy_losses(logits, labels, ignore_index=None, label_smoothing=0.0):
    logs = scipy.special.log_softmax(logits, 1)
    if labels.ndim == 2:
        return -(logs * labels).sum(1)
    own = np.take_along_axis(logs, np.maximum(labels, 0)[:, None], 1)[:, 0]
    if label_smoothing:
        return -(1 - label_smoothing) * own - label_smoothing * logs.mean(1)
    return np.where(labels == ignore_index, 0, -own)


def on_numpy(dtype):
    """A name, the peer's name, rawt's call and the peer's."""
    x = normal(COUNT, dtype)
    t, plane = rawt.wrap(x), x.reshape(1000, 1000)
    yield "Sums of frames", "NumPy", partial(frame_totals, t), lambda: windows(x, 400)[::160].sum(1)
    for taps in (7, 31, 101, 1001, 20_001):
        v, peer = normal(taps, dtype, 1), np.convolve if taps < 1000 else scipy.signal.oaconvolve
        name = "NumPy" if taps < 1000 else "SciPy's `oaconvolve`"
        yield f"`convolve`, {taps:,} taps", name, partial(t.convolve, v), partial(peer, x, v)
    yield (
        "Symmetric `pad`",
        "NumPy",
        partial(rawt.pad, plane, [(5, 5)] * 2, mode="symmetric"),
        partial(np.pad, plane, 5, "symmetric"),
    )
    for op, ufunc in {"max": np.maximum, "min": np.minimum, "logsumexp": np.logaddexp}.items():
        for shape, axis in LANES:
            ours = partial(getattr(rawt, f"cumulative_{op}"), x.reshape(shape), axis=axis)
            peer = partial(ufunc.accumulate, x.reshape(shape), axis)
            yield f"`cumulative_{op}`, {shape}, axis {axis}", "NumPy", ours, peer
    for name, *arrays, options in losses(dtype):
        calls = (partial(f, *arrays, **options) for f in (rawt.cross_entropy, scipy_losses))
        yield f"`cross_entropy`, {name}", "SciPy", *calls


def on_torch(dtype):
    import torch
    import torch.nn.functional as F

    x = torch.from_numpy(normal(COUNT, dtype))
    t = rawt.wrap(x)
    yield (
        "Sums of frames",
        "PyTorch",
        partial(frame_totals, t),
        lambda: x.unfold(0, 400, 160).sum(1),
    )
    v = torch.from_numpy(normal(31, dtype, 1))
    yield (
        "`convolve`, 31 taps",
        "PyTorch's `conv1d`",
        partial(t.convolve, v, "valid"),
        lambda: F.conv1d(x[None], v.flip(0)[None, None])[0],
    )
    peers = {
        "max": lambda x, axis: x.cummax(axis).values,
        "min": lambda x, axis: x.cummin(axis).values,
        "logsumexp": torch.logcumsumexp,
    }
    for op, peer in peers.items():
        for shape, axis in LANES:
            ours = partial(getattr(t.reshape(shape), f"cumulative_{op}"), axis=axis)
            name = f"`cumulative_{op}`, {shape}, axis {axis}"
            yield name, "PyTorch", ours, partial(peer, x.reshape(shape), axis)
    for name, *arrays, options in losses(dtype):
        arrays = list(map(torch.from_numpy, arrays))
        ours = partial(rawt.cross_entropy, *map(rawt.wrap, arrays), **options)
        peer = partial(F.cross_entropy, *arrays, reduction="none", **options)
        yield f"`cross_entropy`, {name}", "PyTorch", ours, peer


def races(backend):
    """NumPy's own float32 `logaddexp.accumulate` drifts, hence the tolerance."""
    for dtype in ("float32", "float64") if backend in ("numpy", "torch") else ():
        for name, peer_name, ours, peer in (on_numpy if backend == "numpy" else on_torch)(dtype):
            tolerance = 1e-2 if "logsumexp" in name else 1e-4
            yield Race(f"{name}, {dtype}", peer_name, ours, peer, tolerance)


def peak(lazy):
    tracemalloc.start()
    lazy.compute(scheduler="synchronous")
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def peaks_on_dask():
    """A name, rawt's lazy result, and Dask's own."""
    import dask.array as da

    x = da.random.default_rng(0).random(2 * COUNT, chunks=COUNT // 10)
    t, frames = rawt.wrap(x), da.lib.stride_tricks.sliding_window_view(x, 400)[::160].sum(1)
    index = da.arange(len(frames))[:, None] * 160 + da.arange(400)
    yield "2M samples in frames", frame_totals(t), frames
    yield "2M samples in frames, by an index of 38 MiB", t[index].sum(axis=1), frames
    x = da.random.default_rng(0).random(16 * COUNT, chunks=COUNT // 2)
    bins = (x * 1000).astype(int)
    yield (
        "a scatter-add of 122 MiB",
        rawt.scatter(x, bins, 1000, reduce="add"),
        da.bincount(bins, x, 1000),
    )


def others(backend, rounds):
    if backend == "torch":
        x, kernel = (
            rawt.asarray(normal(s, float), backend="torch") for s in [(1, COUNT), (1, 1, 101)]
        )
        call = partial(x.conv1d, kernel)
        generic = with_settings(call, native_kernels=False)
        yield run(Race("`conv1d`, 101 taps, float64", "kernels off", call, generic), rounds)
    if backend == "dask":
        for name, ours, peer in peaks_on_dask():
            ratios = [peak(ours.unwrap()) / peak(peer) for _ in range(max(rounds // 3, 2))]
            yield Row(f"Peak memory: {name}", "Dask", ratios)
