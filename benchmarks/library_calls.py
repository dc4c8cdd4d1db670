"""Programs under `jit` that sort, search or factorise, where most of the work may stay NumPy's."""

from functools import partial

import numpy as np

import rawt

from .harness import Race, run
from .whole_programs import in_each

_GRID = np.linspace(-3, 3, 50)
_STEPS = {  # with the shape of the one array that each takes
    "`sort` of 32": (lambda xp, x: xp.sort(x), 32),
    "`sort` of 200": (lambda xp, x: xp.sort(x), 200),
    "`argsort` of 200": (lambda xp, x: xp.argsort(x), 200),
    "`median` of 200": (lambda xp, x: xp.median(x), 200),
    "`median` of 1,000": (lambda xp, x: xp.median(x), 1000),
    "`interp` of 20": (lambda xp, x: xp.interp(x, _GRID, _GRID**3), 20),
    "`rfft` of 256": (lambda xp, x: xp.fft.rfft(x), 256),
    "`qr` of 8 x 8": (lambda xp, x: xp.linalg.qr(x)[1], 8, 8),
    "`eigh` of 3 x 3": (lambda xp, x: xp.linalg.eigh(x)[0], 3, 3),
    "`svd` of 3 x 3": (lambda xp, x: xp.linalg.svd(x)[1], 3, 3),
    "`lstsq` of 30 x 4": (lambda xp, x: xp.linalg.lstsq(x[:, 1:], x[:, 0])[0], 30, 5),
    "`solve` of 40 rows": (lambda xp, x: xp.linalg.solve(x[:, 1:], x[:, 0]), 40, 41),
}


def _each_row(step, xp, loops, rows):
    return loops.scan(lambda carry, x: (carry, step(xp, x)), None, rows)[1]


def _race(name, function, *arrays):
    on_rawt, on_numpy, _ = in_each(function)
    return Race(name, "numpy", partial(rawt.jit(on_rawt), *arrays), partial(on_numpy, *arrays))


def races():
    draw = np.random.default_rng(0).standard_normal
    for name, (step, *shape) in _STEPS.items():
        yield _race(f"A loop with one {name}", partial(_each_row, step), draw((200, *shape)))
    values, knots = draw(10**6), np.sort(draw(200))
    for name, function, x in [
        ("`searchsorted` of 1M", lambda xp, _, x: xp.searchsorted(knots, x), values),
        ("`interp` of 1M in order", lambda xp, _, x: xp.interp(x, knots, knots), np.sort(values)),
        ("`sort` of 1M", lambda xp, _, x: xp.sort(x), values),
    ]:
        yield _race(name, function, x)


def library_calls(backend, rounds):
    if backend == "numpy":
        yield from (run(race, rounds) for race in races())
