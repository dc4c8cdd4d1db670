"""Machine code among threads, forks, signals and errors; and what it keeps."""

import gc
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
import torch
from peaks import MIB, numpy_peak

import rawt
from rawt._compiler import grouping
from rawt._compiler.llvm import engine
from rawt._compiler.statements import Group, Loop, Nest, walk


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def mixed(xp, x):
    y = xp.exp(x - xp.max(x, axis=1, keepdims=True)) * xp.sin(x)
    return (
        y,
        xp.sum(y),
        xp.sum(y, axis=0),
        xp.sum(y, axis=1),
        xp.cumulative_sum(y, axis=0),
        y @ x[0],
    )


def test_threads_change_no_bit(machine_code):
    x, run, found = normal(1001, 777), rawt.jit(lambda x: mixed(rawt, x)), set()
    for threads in (1, 2, 3, 7):
        with rawt.config(threads=threads):
            found.add(b"".join(y.tobytes() for y in run(x)))
    assert len(found) == 1 and machine_code[0].threads >= 7
    for got, wanted in zip(run(x), mixed(np, x.astype(float))):
        np.testing.assert_allclose(got, wanted, 1e-4, 1e-4)


def test_callers_in_several_threads(machine_code):
    @rawt.config(threads=3)
    def check(number):
        x = normal(300 + number % 5, 400) + number
        for _ in range(5):
            got = run(x if number % 2 else np.asfortranarray(x))
            np.testing.assert_allclose(got, (x * x).sum(0, float) + 1, 1e-5)

    run = rawt.jit(lambda x: (x * x).sum(axis=0) + 1)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(check, range(30)))


def script(text):
    head = "import os, signal, sys, threading, numpy as np, rawt\nrawt.set_defaults(threads=2)\n"
    command = [sys.executable, "-W", "error", "-c", head + text]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_fork_while_another_thread_compiles_and_runs():
    text = """
import warnings
warnings.filterwarnings("ignore", ".*multi-threaded")
x, busy = np.ones(10**6), True
def total(n):
    return int(rawt.jit(lambda x: (x * n).sum())(x))
def keep_busy(n=0):
    while busy:
        total(n := n + 1)
total(1)
(other := threading.Thread(target=keep_busy)).start()
for n in range(6):
    if not (child := os.fork()):
        signal.alarm(30)
        os._exit(total(-n) != -n * 10**6 or threading.active_count() != 2)
    print(os.waitpid(child, 0)[1])
busy = False
other.join()
"""
    assert script(text) == ["0"] * 6


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs CPU affinity")
def test_helpers_that_compete_for_cores_finish_their_tiles_and_go_back():
    text = """
cores, x = os.sched_getaffinity(0), np.arange(2.0**20)
rawt.set_defaults(threads=4 * len(cores))
total = rawt.jit(lambda x, n: (x % n).sum())
for n in 2.0 ** (np.arange(200) % 9):
    assert total(x, float(n)) == x.size * (n - 1) / 2
helpers = [one.native_id for one in threading.enumerate() if one.name == "rawt-jit"]
(theirs,) = {frozenset(os.sched_getaffinity(helper)) for helper in helpers}
print(len(theirs) == max(len(cores) - 1, 1), os.sched_getaffinity(0) == cores)
"""
    assert script(text) == ["True"] * 2


def test_ctrl_c_stops_endless_work_and_the_gil_is_free():
    text = """
from rawt._compiler.executable import _Plan
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
def run(*arguments, own=_Plan.run):
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    return own(*arguments)
own_run, _Plan.run = _Plan.run, run
forever = lambda x: rawt.while_loop(lambda x: x.max() < 9, lambda x: x.sin(), x)
pairs = lambda x: (x[:, None] - x).exp().sum(axis=1)
for function, size in [(forever, 2), (forever, 10**5), (pairs, 4 * 10**5)]:
    x = np.ones(size, np.float32)
    try:
        rawt.jit(function)(x)
    except KeyboardInterrupt:
        print((x == 1).all())
_Plan.run = own_run
print(rawt.jit(lambda x: (x + x).sum())(np.ones(10**6)))
"""
    assert script(text) == ["True", "True", "True", "2000000.0"]


def test_without_llvmlite_programs_are_replayed():
    text = """
x = np.arange(10**5, dtype=np.float32) / 10**5
assert (rawt.jit(lambda x: x.exp() * 2)(x) == np.exp(x) * 2).all()
print(rawt.gelu(x).size, rawt.random.normal(10**5, seed=0).size)
print(rawt.linear(x[:400], np.ones((400, 400), "int8")).size)
"""
    command = "import sys; sys.modules['llvmlite'] = None\nimport numpy as np, rawt\n" + text
    done = subprocess.run([sys.executable, "-c", command], capture_output=True, text=True)
    assert done.stdout.split() == ["100000", "100000", "400"], done.stderr


def test_small_programs_do_not_even_import_llvmlite():
    text = "rawt.jit(lambda x: x * 2 + 1)(np.ones(9)); print('llvmlite' in sys.modules)"
    assert script(text) == ["False"]


def test_the_first_check_that_fails_raises_at_its_line(machine_code):
    def walk_on(table, picks, power):
        def step(total, pick):
            return total + table[pick] + table[picks].sum() ** power, None

        return rawt.scan(step, table[0], picks * 1)[0]

    table, run = np.arange(5), rawt.jit(walk_on)
    assert run(table, np.array([1, -1]), np.array(2)) == 55
    with pytest.raises(IndexError, match="out of range for axis 0 of shape") as caught:
        run(table, np.array([1, 2**62]), np.array(-1))
    assert caught.value.recorded_at.function == "step"
    with pytest.raises(ValueError, match="exponent is negative"):
        run(table, np.array([1, 2]), np.array(-1))
    assert len(machine_code) == 3


def test_unchecked_indices_stay_within_their_arrays(machine_code):
    def scribble(x, at):
        x = x.clone()
        x[at[0]] = x[at].sum()
        return x

    with rawt.config(check_values=False):
        for at in (2**40, -(2**40), 2**63 - 1, -(2**63)):
            assert rawt.jit(scribble)(np.ones(50), np.full(9, at)).sum() == 58


def test_errors_that_numpy_is_told_to_raise_are_raised(machine_code):
    def inside(x):
        with np.errstate(divide="raise"):
            return 1 / x + 1

    run = rawt.jit(lambda x: 1 / x + 1)
    assert np.isinf(run(np.zeros(9))).all() and machine_code
    with pytest.raises(FloatingPointError), np.errstate(all="raise"):
        run(np.zeros(9))
    with pytest.raises(FloatingPointError):
        rawt.jit(inside)(np.zeros(9))
    with pytest.raises(FloatingPointError), np.errstate(all="raise"):
        rawt.linear(np.full(300, 1e37, "f4"), np.full((300, 300), 6e4, "f2"))


def test_any_layout_is_taken_and_few_are_compiled(machine_code):
    run, x = rawt.jit(lambda x: x * 2 + 1), normal(4000)
    fields = np.zeros(100, "u1,f4")
    fields["f1"] = x[:100]
    unaligned = np.frombuffer(b"." + x[:100].tobytes(), np.float32, offset=1)
    for given in (
        *(x[::n][:100] for n in range(1, 30)),
        fields["f1"],
        unaligned,
        x[:100].astype(">f4"),
    ):
        np.testing.assert_array_equal(run(given), given * 2 + 1)
    assert len(set(machine_code)) <= 9


def test_compiled_code_is_freed(machine_code, monkeypatch):
    monkeypatch.setattr(engine, "_RECENT", 3)
    engine._recent.clear()
    gc.collect()
    before = len(engine._alive)
    for n in range(12):
        assert rawt.jit(lambda x, n=n: x * n + 1)(np.ones(9)).tolist() == [n + 1] * 9
    machine_code.clear()
    gc.collect()
    assert len(engine._alive) == before + 3


def test_a_programs_data_is_not_kept():
    def branch(x):
        return rawt.cond(x[0] > 0, lambda: x * rawt.asarray([2.0] * len(x)), lambda: x)

    x = np.ones(10**6)
    rawt.jit(branch)(x[:50_000])
    tracemalloc.start()
    try:
        assert rawt.jit(branch)(x)[-1] == 2
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < MIB
    finally:
        tracemalloc.stop()


def test_other_sizes_share_the_code(machine_code):
    for rows in (5000, 7000, 50_000):
        x = normal(rows, 50)
        got = rawt.jit(lambda x: (x * x).sum(axis=1))(x[: rows - 1])
        np.testing.assert_allclose(got, (x * x).sum(1)[:-1], 1e-5)
    assert len({plan.code for plan in machine_code}) == 1 and len(machine_code) == 3


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x[:, None] - x).exp().sum(axis=0),
        lambda x: (x[:, None] * x).softmax(axis=1) @ x,
        lambda x: rawt.pad(x[:, None] - x, [(1, 1), (2, 0)])[1:].abs().max(axis=1),
        lambda x: x[rawt.arange(2000)[:, None] - rawt.arange(999)].mean(axis=1),
    ],
)
def test_what_a_reduction_consumes_is_not_stored(function):
    x, run = normal(3000), rawt.jit(function)
    wanted = function(rawt.wrap(x)).to_numpy()
    np.testing.assert_allclose(run(x), wanted, 1e-4, 1e-5)
    assert numpy_peak(lambda: run(x))[1] < MIB


@pytest.mark.parametrize(
    "write",
    [
        lambda x, i: x[i].add_(x[i - 1]),
        lambda x, i: x[1:][i].fill_(x[i, 0]),
        lambda x, i: x.__setitem__(0, x[i] * 2),
        lambda x, i: x.__setitem__((rawt.arange(2) * i, [1, 0]), x[i] + 1),
        lambda x, i: rawt.cond(i % 2 == 0, lambda: x.__setitem__(i, 1), lambda: None),
        lambda x, i: rawt.fori_loop(0, 2, lambda j, _: x.__setitem__((i, j), 7), None),
    ],
)
def test_a_step_that_writes_a_few_elements_touches_no_others(write, machine_code, monkeypatch):
    blocks, group = [], grouping.group
    monkeypatch.setattr(grouping, "group", lambda *given: blocks.append(given[0]) or group(*given))

    def body(i, x):
        write(x, i)
        return x

    x, wanted = rawt.ones((5000, 2)), rawt.ones((5000, 2))
    for i in range(50):
        with rawt.config(native_kernels=False):
            body(i, wanted)
    assert rawt.fori_loop(0, 50, body, x).tolist() == wanted.tolist()
    (loop,) = (statement for statement in blocks[-1] if type(statement) is Loop)
    assert not any(type(x) is Group or (type(x) is Nest and x.steps > 2) for x in walk(loop.body))


def test_pytorchs_tensors_without_gradients(machine_code):
    run, t = rawt.jit(lambda x: (x * x + 1).sum(axis=1)), torch.ones(50, 40)
    assert run(t).tolist() == [80] * 50 and len(machine_code) == 1
    t.resize_(10**5)  # which a NumPy view would have forbidden
    t = torch.ones(50, 40, requires_grad=True)
    run(t).sum().backward()
    assert t.grad.unique().tolist() == [2] and len(machine_code) == 1


def test_dasks_chunks(machine_code):
    x = normal(90, 70)
    result = rawt.jit(lambda x: (x * 2).tanh() + x[0])(da.from_array(x, (40, 35)))
    assert not machine_code
    np.testing.assert_allclose(result.compute(), np.tanh(x * 2) + x[0], atol=1e-6)
    assert len(machine_code) == 6
