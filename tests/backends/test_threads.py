"""The setting `threads`, and working while Python shuts down."""

import os
import subprocess
import sys
import threading

import dask.array as da
import numpy as np
import pytest

import rawt

CELLS = 2**22


def threads_used():
    """How many threads meet a division by zero in a large fused call."""
    seen = set()
    with np.errstate(divide="call", call=lambda *_: seen.add(threading.current_thread())):
        result = rawt.fuse(lambda x: 1 / x)(np.zeros(CELLS, np.float32))
    assert np.all(result.to_numpy() == np.inf)
    return len(seen)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_setting_bounds_rawts_threads(count):
    with rawt.config(threads=count):
        assert threads_used() == count


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
def test_a_dask_task_uses_one_thread(scheduler):
    counts = da.zeros(2, chunks=1).map_blocks(
        rawt.config(threads=3)(lambda chunk: chunk + threads_used()), meta=np.zeros(0)
    )
    assert counts.compute(scheduler=scheduler).tolist() == [1, 1]


@pytest.mark.parametrize("bad", [0, -1, 1.5, "2"])
def test_a_bad_count_is_refused(bad):
    with pytest.raises(ValueError, match="config: threads"):
        rawt.config(threads=bad)


def run(script, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"} | variables
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


COUNTING = f"""
import os, threading, numpy as np
{{prepare}}
import rawt
def count():
    seen = set()
    with np.errstate(divide="call", call=lambda *_: seen.add(threading.current_thread())):
        rawt.fuse(lambda x: 1 / x)(np.zeros({CELLS}, np.float32))
    print(len(seen))
count()
rawt.set_defaults(threads=4)
count()
"""


def test_it_starts_as_omp_num_threads():
    assert run(COUNTING.format(prepare=""), OMP_NUM_THREADS="3,2") == ["3", "4"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_else_it_starts_as_the_usable_cores():
    pin = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert run(COUNTING.format(prepare=pin)) == ["1", "4"]
    assert run(COUNTING.format(prepare=""))[0] == str(min(len(os.sched_getaffinity(0)), 16))


LATE = f"""
import atexit, threading, rawt
{{imports}}
def work():
    with rawt.config(backend="{{name}}", threads=2):
        print(int(rawt.fuse(lambda x: x * 2 + 1)(rawt.ones({CELLS})).mean().item()))
def after_main():
    threading.main_thread().join()
    work()
{{start}}
"""


@pytest.mark.parametrize(
    "start", ["atexit.register(work)", "threading.Thread(target=after_main).start()"]
)
@pytest.mark.parametrize("name", ["numpy", "torch"])
def test_the_first_call_may_come_after_the_main_thread_has_ended(name, start):
    assert run(LATE.format(imports=f"import {name}", name=name, start=start)) == ["3"]
