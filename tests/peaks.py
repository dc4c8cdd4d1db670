"""Measuring the memory that a call works in."""

import tracemalloc
from itertools import accumulate

import torch
from cases.table import leaves

import rawt

MIB = 2**20


def torch_peak(call):
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        result = call()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return result, max(accumulate((event.nbytes() for event in events), initial=0))


def numpy_peak(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def working_memory(backend, call, x):
    """The most that `call(x)` holds at once besides its input and results, in MiB."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)  # blocks are per thread
    try:
        with rawt.config(threads=2):
            result, peak = (torch_peak if backend.name == "torch" else numpy_peak)(lambda: call(x))
    finally:
        torch.set_num_threads(before)
    results = leaves(list(result) if isinstance(result, tuple) else result, rawt.RawTensor)
    return (peak - sum(t.size * t.dtype.itemsize for t in results if t is not x)) / MIB
