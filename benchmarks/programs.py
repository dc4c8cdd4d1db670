"""`jit` on whole programs, against bare NumPy and hand-written JAX; and what a call costs."""

import time
from functools import partial
from timeit import timeit

import numpy as np

import rawt

from .harness import Race, Row, run, summary


def races(backend):
    import jax  # slow to import

    from .whole_programs import PROGRAMS

    for program in PROGRAMS:
        draw = np.random.default_rng(0).standard_normal
        arrays = program.arguments(lambda *shape, draw=draw: draw(shape, np.float32))
        given = [rawt.wrap(x).to_backend(backend).unwrap() for x in arrays]
        ours = partial(rawt.jit(program.on_rawt), *given)
        if backend == "jax":
            peer_name, peer = "jax.jit", partial(jax.jit(program.on_jax), *given)
        else:
            peer_name, peer = "numpy", partial(program.on_numpy, *arrays)
        yield Race(program.name, peer_name, ours, peer, program.tolerance, same_library=True)


def programs(backend, rounds):
    if backend in ("numpy", "jax"):
        rows = []
        for race in races(backend):
            rows.append(run(race, rounds))
            yield rows[-1]
        yield from summary(f"{len(rows)} programs", rows, worst=0)


def _added_time(name, function, arguments, rounds):
    """The jitted call less the bare one, in units of one NumPy addition of four elements."""
    x = np.ones(4, np.float32)
    bare = [t.unwrap() if isinstance(t, rawt.RawTensor) else t for t in arguments]
    calls = partial(rawt.jit(function), *arguments), partial(function, *bare), partial(np.add, x, x)
    calls[0]()
    turns = [[timeit(call, number=2000) for call in calls] for _ in range(4 * rounds)]
    ratios = [(ours - theirs) / addition for ours, theirs, addition in turns]
    return Row(f"Added by jit: {name}", "one addition", ratios, min(turns)[0] / 2000)


def _first_result(steps):
    """Seconds to record and compile a loop of so many steps, in a branch that is not taken."""
    x, began = rawt.ones(4), time.perf_counter()

    @rawt.jit
    def loop(x):
        iterate = partial(rawt.fori_loop, 0, steps, lambda _, x: (x * 1.5 + steps).tanh())
        return rawt.cond(x[0] < 0, iterate, rawt.negative, x)

    loop(x).tolist()
    return time.perf_counter() - began


def calls(backend, rounds):
    if backend == "numpy":
        a, b = rawt.ones(4), rawt.ones(4)
        yield _added_time("a + b", lambda a, b: a + b, [a, b], rounds)
        yield _added_time("bare arrays", lambda a, b: a + b, [a.unwrap(), b.unwrap()], rounds)
        yield _added_time("a float too", lambda a, b, rate: a - rate * b, [a, b, 0.1], rounds)
        yield _added_time("two results", lambda a, b: {"x": a + b, "y": a * b}, [a, b], rounds)
    _first_result(9)
    ratios = [_first_result(10**6 + k) / _first_result(10 + k) for k in range(4 * rounds)]
    yield Row("The first call, with a loop of a million steps", "one of ten", ratios)
