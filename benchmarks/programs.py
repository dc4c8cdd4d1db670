"""`jit` on whole programs, against bare NumPy and other compilers; and what a call costs."""

import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from timeit import timeit

import numpy as np

import rawt

from .harness import Race, Row, run, summary, wait_for
from .memory import MIB, working_memory


def arrays_for(program, growth=1):
    """The first axis of each grows."""
    draw = np.random.default_rng(0).standard_normal
    return program.arguments(lambda first, *rest: draw((first * growth, *rest), np.float32))


def peers(program, backend, arrays):
    import jax  # slow to import, as are the others

    if backend != "jax":
        yield "numpy", partial(program.on_numpy, *arrays)
    yield "jax.jit", partial(jax.jit(program.on_jax), *map(jax.numpy.asarray, arrays))
    if backend == "numpy":
        import torch

        from .by_hand import IN_NUMBA, IN_TORCH

        key = program.name.split()[0].rstrip(",")
        if key in IN_NUMBA:
            yield "Numba by hand", partial(IN_NUMBA[key], *arrays)
        if key in IN_TORCH:
            compiled = torch.compile(IN_TORCH[key], dynamic=False)
            yield "torch.compile", partial(compiled, *map(torch.from_numpy, arrays))


def races(backend):
    """Each with its program."""
    from .whole_programs import PROGRAMS

    for program in PROGRAMS:
        arrays = arrays_for(program)
        given = [rawt.wrap(x).to_backend(backend).unwrap() for x in arrays]
        ours = partial(rawt.jit(program.on_rawt), *given)
        for name, peer in peers(program, backend, arrays):
            yield program, Race(program.name, name, ours, peer, program.tolerance, backend == "jax")


def _first_call(function):
    began = time.perf_counter()
    wait_for(function())
    return time.perf_counter() - began


def programs(backend, rounds):
    if backend not in ("numpy", "torch", "jax"):
        return
    tables, firsts = defaultdict(list), defaultdict(dict)
    for program, race in races(backend):
        for name, function in (("rawt", race.ours), (race.peer_name, race.peer)):
            firsts[name].setdefault(program.name, _first_call(function))
        kind = "Loops of small steps" if program.has_small_steps else "Large arrays"
        tables[kind, race.peer_name].append(run(race, rounds))
    for (kind, _), rows in tables.items():
        yield from rows
        yield from summary(f"{kind}, {len(rows)} programs", rows, worst=0)
    for name, seconds in firsts.items():
        if name != "numpy":
            times = [*seconds.values()]
            note = f"Seconds to the first result: the most is {max(times):.2f}"
            yield Row(note, name, times)


def growth(backend, rounds):
    """Ten times the input against ten calls: 1.0 is linear. Then memory, in the same way."""
    from .whole_programs import PROGRAMS

    for program in PROGRAMS if backend == "numpy" else ():
        if program.name.startswith(("Heat", "Black", "Sinkhorn", "Kepler", "GARCH", "Tridiagonal")):
            function = rawt.jit(program.on_rawt)
            large, small = (partial(function, *arrays_for(program, n)) for n in (10, 1))
            row = run(
                Race(f"{program.name}, 10 times over", "10 calls", large, small, None), rounds
            )
            yield replace(row, ratios=[ratio / 10 for ratio in row.ratios])
            peaks = [working_memory(call) + call().nbytes / MIB for call in (large, small)]
            yield Row("Its peak memory", "10 calls", [peaks[0] / peaks[1] / 10] * 2)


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
