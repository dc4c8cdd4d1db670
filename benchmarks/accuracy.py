"""What right answers cost over the bare library's, which may be wrong."""

import array_api_compat

import rawt

from .harness import Race, random, run

# The shape, the axes to sum over, and whether to transpose first.
LAYOUTS = {
    "one axis": ((2**24,), (0,), False),
    "rows": ((4096, 4096), (1,), False),
    "columns": ((4096, 4096), (0,), False),
    "columns, transposed": ((4096, 4096), (0,), True),
    "2 columns": ((2**23, 2), (0,), False),
    "64 columns": ((2**18, 64), (0,), False),
    "short rows": ((2**21, 8), (1,), False),
    "middle axis": ((64, 1024, 256), (1,), False),
    "image, per channel": ((2160, 2560, 3), (0, 1), False),
    "batch, per channel": ((64, 64, 64, 64), (0, 2, 3), False),
}


def race(name, backend, ours, peer):
    """The library's own long sums are off by as much as a tenth."""
    if backend == "dask":
        ours, peer = (lambda f=ours: f().to_numpy()), (lambda f=peer: f().compute())
    return Race(name, backend, ours, peer, 0.25, same_library=True)


def stored(t):
    """A tensor whose values need no computing."""
    array = t.unwrap()
    return (
        rawt.wrap(array.rechunk({0: max(len(t) // 4, 1)}).persist()) if t.backend == "dask" else t
    )


def sums(backend, rounds):
    for name, (shape, axes, is_transposed) in LAYOUTS.items():
        t = stored(random(*shape))
        t = t.T if is_transposed else t
        a = t.unwrap()
        pair = (lambda t=t, axes=axes: t.sum(axis=axes), lambda a=a, axes=axes: a.sum(axes))
        yield run(race(f"`sum`, {name}", backend, *pair), rounds)
        if len(axes) == 1:
            pair = (
                lambda t=t, axis=axes[0]: t.cumulative_sum(axis=axis),
                lambda a=a, axis=axes[0]: a.cumsum(axis),
            )
            yield run(race(f"`cumulative_sum`, {name}", backend, *pair), rounds)


def repairs(backend, rounds):
    t, u = stored(random(2048, 2048) - 1), stored(random(2048, 2048, seed=1))
    z, small = stored((t + u * 1j)[:256]), stored(random(2**16, 4, 4))
    a, b, c, m = (x.unwrap() for x in (t, u, z, small))
    xp = array_api_compat.array_namespace(a)
    pairs = {
        "`max`": (lambda: t.max(axis=1), lambda: xp.max(a, axis=1)),
        "`var`": (lambda: t.var(axis=1), lambda: xp.var(a, axis=1)),
        "`vector_norm`": (lambda: rawt.linalg.vector_norm(t), lambda: xp.linalg.vector_norm(a)),
        "`divide`": (lambda: t / u[0], lambda: a / b[0]),
        "`sqrt`": (u.sqrt, lambda: xp.sqrt(b)),
        "`cosh`": (t.cosh, lambda: xp.cosh(a)),
        "`log2`": (u.log2, lambda: xp.log2(b)),
        "`logaddexp`": (lambda: t.logaddexp(u), lambda: xp.logaddexp(a, b)),
        "complex `divide`": (lambda: z / z[0], lambda: c / c[0]),
        "complex `pow`": (lambda: z**2.5, lambda: c**2.5),
    }
    if backend != "dask":
        pairs["`det`, 4 x 4"] = (small.det, lambda: xp.linalg.det(m))
    for name, pair in pairs.items():
        yield run(race(name, backend, *pair), rounds)
