"""Every op again, at sizes where libraries switch to vectorised, threaded or blocked code.

Sizes are odd, so that each loop has a remainder. The oracles follow rawt's rules for NaN and inf.
"""

from copy import copy

import numpy as np
import scipy.linalg
import scipy.special
import torch.nn.functional as F

from . import arranging, elementwise, linear_algebra, networks, reductions, statistics, windows
from .table import Case, Data, map_leaves, traits

PLANE, TALL, WIDE, CUBE = Data(131, 517), Data(5003, 7), Data(7, 5003), Data(33, 35, 37)
SMALL = Data(67, 131)  # for oracles that loop in Python
_rng = np.random.default_rng(0)


def enlarged(case, sizes, **changes):
    def resize(data):
        shape = [sizes.get(size, size) for size in data.shape]
        return Data(*shape, low=data.low, high=data.high, then=data.then)

    larger = copy(case)
    larger.args, larger.options = map_leaves(resize, (case.args, case.options), Data)
    vars(larger).update(changes)
    return larger


def first_of_each(cases, names=None):
    chosen = {case.op: case for case in reversed(cases)}
    return list(chosen.values()) if names is None else [chosen[name] for name in names.split()]


def indices(high, *shape):
    return _rng.integers(-high, high, shape, np.int32)


def ties(data):
    return Data(*data.shape, then=np.round)


def floor_divide(a, b):
    return np.where(np.isinf(a) | np.isinf(b), a / b, a // b).astype(a.dtype)


def max_difference(a, b):
    return np.where(a == b, 0, np.abs(a - b)).max()


def to_int8(x, dtype):
    return np.nan_to_num(x.astype(float), posinf=127, neginf=-128).astype(dtype)


def ranks(x, sign):
    """Keys whose ascending order is that of `sign * x`, with NaN as the largest."""
    return sign * np.nan_to_num(x.astype(float), nan=2e30, posinf=1e30, neginf=-1e30)


def argsort(x, axis, descending=False):
    return np.argsort(ranks(x, -1 if descending else 1), axis, kind="stable")


def top_k(x, k, axis, mode):
    order = np.take(argsort(x, axis, mode == "largest"), range(k), axis)
    return np.take_along_axis(x, order, axis), order


def unique(**wanted):
    def oracle(x):
        found = np.unique(x, equal_nan=False, return_index=True, **wanted)
        return found if len(wanted) == 2 else (found[0], *found[2:])

    return oracle


def max_pool(rank):
    """PyTorch's, on keys that make it point at the first NaN."""

    def oracle(x, *args, return_indices=False):
        _, places = windows.max_pool(rank)(ranks(x, 1), *args, return_indices=True)
        flat = [array.reshape(*x.shape[:2], -1) for array in (x, places)]
        maxima = np.take_along_axis(*flat, -1).reshape(places.shape)
        return (maxima, places) if return_indices else maxima

    return oracle


def cross_entropy(logits, labels, axis):
    """PyTorch's gives NaN, not inf, where another logit is inf."""
    logarithms = scipy.special.log_softmax(logits, axis)
    return -np.take_along_axis(logarithms, np.expand_dims(labels.astype(int), axis), axis).squeeze(
        axis
    )


def well_conditioned(x):
    return x / x.shape[-1] + np.eye(*x.shape[-2:]) * np.linspace(0.7, 1.3, x.shape[-1])


def spaced(x):
    """Symmetric, with positive eigenvalues that lie well apart."""
    return (x + x.swapaxes(-1, -2)) / 100 + np.diag(np.arange(1.0, x.shape[-1] + 1))


def quantile(skips):
    """NumPy's, but for the NaN that it makes of an infinite neighbour."""

    def oracle(x, *args, **options):
        name = "nan" * skips + ("quantile" if len(args) > 1 else "median")
        found = statistics.quietly(name)(np.clip(x, -1e300, 1e300), *args, **options)
        return np.where(np.abs(found) > 1e200, found * np.inf, found)

    return oracle


def statistics_cases():
    real = {"kinds": "biuf", "gives": "float"}
    for skips, prefix in enumerate(("", "nan")):
        for data, axis in [(PLANE, None), (TALL, 0), (TALL, 1)]:
            yield Case(f"{prefix}median", data, axis, oracle=quantile(skips), **real)
        for levels in ([0.1, 0.5, 0.9], np.linspace(0.01, 0.99, 19).tolist()):
            yield Case(f"{prefix}quantile", WIDE, levels, 1, oracle=quantile(skips), **real)
    for name, gives in [
        ("nansum", "sum"),
        ("nanmean", "float"),
        ("nanmax", "same"),
        ("nanmin", "same"),
    ]:
        yield from (statistics.numpys(name, TALL, axis, gives=gives) for axis in (None, 0, 1))
    for name in ("nanvar", "nanstd"):
        yield from (statistics.numpys(name, TALL, axis, gives="float") for axis in (None, 0, 1))
    counting = {"oracle": statistics.histogram, "kinds": "biuf"}
    yield Case("histogram", PLANE, 16, (-2, 2), gives="int64 float", **counting)
    yield Case(
        "histogram", PLANE, [-2, -1.5, 0.25, 3], weights=PLANE, gives="sum float", **counting
    ).with_traits("finite")
    yield Case(
        "interp", PLANE, np.arange(-3, 3, dtype=np.int8), Data(6, then=np.round), **real
    ).with_traits("finite")
    for upper in (False, True):
        triangles = Data(2, 131, 131, then=well_conditioned)
        yield Case(
            "linalg.solve_triangular",
            triangles,
            Data(131, 3),
            upper=upper,
            oracle=linear_algebra.solve_triangular,
            kinds="fc",
            gives="float",
        ).with_traits("finite")
    yield Case("linalg.lstsq", TALL, Data(5003, 2), **linear_algebra.FIT).with_traits("finite")


def pointwise_cases():
    sizes, oracles = {2: 131, 3: 517}, {"floor_divide": floor_divide}
    for case in first_of_each(elementwise.CASES):
        if case.op not in ("where", "astype", "nextafter"):
            yield enlarged(case, sizes, oracle=oracles.get(case.op, case.oracle))
    yield Case("where", _rng.random(517) < 0.5, PLANE, Data(131, 1))
    yield Case("astype", PLANE, "int8", oracle=to_int8, gives="int8")
    yield Case("nextafter", np.ones(517, "f4"), PLANE, kinds="f")  # next to inf is no one float
    yield Case("clip", PLANE, -1, 2)
    yield Case("pow", PLANE, 3)


def lane_cases(x, axis):
    near_one = Data(*x.shape, low=0.99, high=1.01)
    running = {"sum": reductions.running(np.cumsum, 0), "prod": reductions.running(np.cumprod, 1)}
    return [
        Case("sum", x, axis=axis, gives="sum"),
        Case("prod", near_one, axis=axis, kinds="f"),
        *[Case(name, x, axis=axis, gives="float") for name in ("mean", "var", "std")],
        *[Case(name, x, axis=axis) for name in ("max", "min", "diff", "sort")],
        *[Case(name, Data(*x.shape, low=1), axis=axis, gives="bool") for name in ("all", "any")],
        *[
            Case(name, ties(x), axis=axis, gives="int64")
            for name in ("argmax", "argmin", "count_nonzero")
        ],
        *[
            Case(
                f"{name}_reduce", x, axis, oracle=reductions.with_position(name), gives="same int64"
            )
            for name in ("max", "min")
        ],
        Case("cumulative_sum", x, axis=axis, oracle=running["sum"], gives="sum"),
        Case("cumulative_prod", near_one, axis=axis, oracle=running["prod"], kinds="f"),
        Case("cumulative_max", x, axis=axis, oracle=np.maximum.accumulate),
        Case("cumulative_min", x, axis=axis, oracle=np.minimum.accumulate),
        Case("cumulative_logsumexp", x, axis=axis, oracle=np.logaddexp.accumulate, gives="float"),
        Case("logsumexp", x, axis=axis, oracle=scipy.special.logsumexp, gives="float"),
        Case("softmax", x, axis=axis, oracle=scipy.special.softmax, gives="float"),
        Case("log_softmax", x, axis=axis, oracle=scipy.special.log_softmax, gives="float"),
        *[
            Case("argsort", ties(x), axis=axis, descending=down, oracle=argsort, gives="int64")
            for down in (False, True)
        ],
        *[
            Case("top_k", ties(x), 5, axis=axis, mode=mode, oracle=top_k, gives="same int64")
            for mode in ("largest", "smallest")
        ],
        *[
            Case("linalg.vector_norm", x, axis=axis, ord=order, gives="float")
            for order in (2, 1, 3, np.inf, -np.inf)
        ],
    ]


def indexed_cases(axis, writer, argument):
    at, oracle = indices(SMALL.shape[axis], *SMALL.shape), getattr(arranging, writer)
    return [
        Case("take", SMALL, indices(SMALL.shape[axis], 517), axis=axis),
        Case("take_along_axis", SMALL, at, axis=axis),
        Case("gather", SMALL, at, axis=axis, oracle=arranging.gather),
        *[
            Case(writer, SMALL, at, argument, axis=axis, reduce=reduce, oracle=oracle)
            for reduce in (None, *arranging.FOLDS)
        ],
    ]


def window_cases(n):
    sizes = {1: (9001,), 2: (95, 97), 3: (21, 19, 23)}[n]
    x, taps, halved = Data(2, 4, *sizes), (3,) * n, [(size + 1) // 2 for size in sizes]
    average, pooled = windows.by_parts(getattr(F, f"avg_pool{n}d")), Data(2, 4, *halved)
    return [
        Case(f"conv{n}d", x, Data(5, 4, *taps), 1, 1, oracle=windows.conv),
        Case(f"conv_transpose{n}d", pooled, Data(4, 3, *taps), 2, oracle=windows.conv_transpose),
        Case(f"max_pool{n}d", x, 3, 2, 1, oracle=max_pool(n)),
        Case(
            f"max_pool{n}d",
            *(ties(x), 3, 2, 1),
            return_indices=True,
            oracle=max_pool(n),
            gives="same int64",
        ),
        Case(f"avg_pool{n}d", x, 3, 2, 1, oracle=average, gives="float"),
        Case(
            f"avg_pool_reverse{n}d",
            *(pooled, x.shape, 3, 2, 1),
            oracle=windows.avg_pool_reverse(n),
            gives="float",
        ),
        Case(
            f"max_unpool{n}d",
            *(pooled, _rng.integers(np.prod(sizes), size=pooled.shape, dtype=np.int32), sizes),
            oracle=windows.max_unpool,
        ),
    ]


def matrix_cases(*shape):
    """A large matrix, or a large batch. LAPACK gives no one answer for NaN."""
    regular, symmetric = Data(*shape, then=well_conditioned), Data(*shape, then=spaced)
    pivots = _rng.integers(np.arange(shape[-1]), shape[-1], shape[:-1], dtype=np.int32)
    signless = {"check": linear_algebra.magnitudes}
    rows = [
        *[(name, [regular], "same", {}) for name in "det slogdet inv pinv svdvals".split()],
        *[(name, [symmetric], "same", {}) for name in ("cholesky", "eigvalsh")],
        ("solve", [regular, Data(shape[-1], 5)], "same", {}),
        (
            "cholesky_solve",
            [regular, Data(shape[-1], 5)],
            "same",
            {"oracle": linear_algebra.cholesky_solve},
        ),
        ("lu_factor", [regular], "same int64", {"oracle": linear_algebra.lu_factor}),
        (
            "lu_solve",
            [(regular, pivots), Data(shape[-1], 5)],
            "same",
            {"oracle": linear_algebra.lu_solve},
        ),
        ("expm", [regular], "same", {"oracle": scipy.linalg.expm}),
        ("matrix_power", [regular, 3], "same", {}),
        ("matrix_rank", [regular], "int64", {}),
        ("qr", [regular], "same", signless),
        (
            "eigh",
            [symmetric],
            "same",
            {"check": lambda r: [r[0], r[1] * r[0][..., None, :] @ r[1].mT]},
        ),
        ("svd", [regular], "same", {"check": lambda r: [r[1], r[0] * r[1][..., None, :] @ r[2]]}),
    ]
    if len(shape) == 2:
        rebuilt = {"check": lambda r: [np.sort(r[0]), r[1] * r[0] @ np.linalg.inv(r[1])]}
        rows += [("eig", [symmetric], "complex", rebuilt)]
        rows += [("eigvals", [symmetric], "complex", {"check": lambda r: [np.sort(r[0])]})]
    cases = [Case(f"linalg.{n}", *args, kinds="f", gives=g, **more) for n, args, g, more in rows]
    return traits("finite", *cases)


def network_cases():
    row, image, channel = networks.row, Data(3, 6, 67, 69), Data(6)
    query, key, clean = Data(2, 4, 301, 16), Data(2, 2, 517, 16), _rng.normal(size=(2, 2, 517, 16))
    yield Case("linear", CUBE, Data(301, 37), Data(301), oracle=networks.linear)
    yield Case("linear", Data(3, 517), PLANE, oracle=networks.linear)
    for x, axis in ((Data(301, 517), -1), (WIDE, 1), (TALL, 0)):
        yield row("layer_norm", x, *[Data(x.shape[axis])] * 2, axis=axis)
        yield row("rms_norm", x, Data(x.shape[axis]), axis=axis)
        labels = _rng.integers(x.shape[axis], size=x.shape[axis - 1], dtype=np.int32)
        yield Case("cross_entropy", x, labels, axis=axis, oracle=cross_entropy, **networks.REAL)
    yield row("group_norm", image, 3, *_rng.normal(size=(2, 6)).astype("f4"), kinds="f")
    variances = Data(6, low=1, then=np.abs)
    yield row("batch_norm", image, channel, variances, channel, channel).with_traits("finite")
    yield row("attention", query, key, key, causal=True).with_traits("finite")
    yield row("attention", key, *[Data(2, 1, 301, 16)] * 2, causal=True).with_traits("finite")
    yield row(
        "attention",
        query,
        *[clean.astype("f4")] * 2,
        mask=_rng.random((2, 1, 301, 517)) < 0.5,
        kinds="f",
    )
    yield Case("one_hot", PLANE, 5, oracle=networks.one_hot, kinds="iu", gives="float32")
    yield row("interpolate", image, (200, 30), mode="nearest")
    yield row("interpolate", image, (134, 138), kinds="f").with_traits("finite")
    yield row("interpolate", image, (9, 7), kinds="f").with_traits("finite")
    yield row("interpolate", image, (20, 99), mode="cubic", antialias=True).with_traits("finite")
    yield row("interpolate", Data(2, 9000), (20_250,), mode="cubic").with_traits("finite")
    yield networks.pool_row(Data(2, 3, 9001), 7)
    yield networks.pool_row(image, (7, 10))
    yield networks.pool_row(Data(2, 3, 21, 19, 23), (4, 20, 5))
    points = networks.off_the_edges(_rng.uniform(-1.2, 1.2, (3, 131, 37, 2))).astype("f4")
    for options in ({}, {"padding": "reflect"}, {"mode": "nearest", "padding": "edge"}):
        yield row("grid_sample", image, points, kinds="f", **options)
    yield Case("einsum", "aij,bjk->abik", CUBE, Data(3, 37, 41))
    yield Case("einsum", "aij,aij,j->ia", CUBE, CUBE, Data(37)).with_traits("finite")


ROW = Data(20_011, then=lambda x: np.round(x * 500))

CASES = [
    *pointwise_cases(),
    *lane_cases(TALL, 0),
    *lane_cases(WIDE, 1),
    *[Case(name, CUBE, axis=axes) for name in ("max", "min") for axes in (None, 1, (0, 2))],
    *[Case(name, TALL, axis=1) for name in ("max", "sort")],
    *[Case(name, ties(PLANE), gives="int64") for name in ("argmax", "argmin", "nonzero")],
    Case("sum_to", CUBE, (35, 1), oracle=lambda x, _: x.sum((0, 2))[:, None], gives="sum"),
    *[
        enlarged(case, {3: 131, 4: 517})
        for case in first_of_each(reductions.CASES, "max_index min_index equals allclose")
    ],
    Case("max_difference", PLANE, PLANE, oracle=max_difference).with_traits("host"),
    *[
        Case(
            "searchsorted",
            np.r_[np.arange(-1500, 1500), np.inf, np.nan].astype("f4"),
            ROW,
            side=s,
            gives="int64",
        )
        for s in ("left", "right")
    ],
    Case("isin", ROW, Data(5003, then=lambda x: np.round(x * 500)), gives="bool"),
    Case("unique_values", ROW, oracle=unique()),
    Case("unique_counts", ROW, oracle=unique(return_counts=True), gives="same int64"),
    Case("unique_inverse", ROW, oracle=unique(return_inverse=True), gives="same int64"),
    Case(
        "unique_all",
        ROW,
        oracle=unique(return_inverse=True, return_counts=True),
        gives="same int64",
    ),
    Case("bincount", np.abs(indices(500, 20_011)), ROW, gives="float64"),
    # Arranging
    *[
        enlarged(case, {2: 33, 3: 35, 4: 37})
        for case in first_of_each(
            arranging.CASES,
            """expand_dims permute_dims swapaxes moveaxis matrix_transpose linalg.matrix_transpose
            unstack flip roll undilate""",
        )
    ],
    *[
        enlarged(case, {2: 131, 3: 517})
        for case in first_of_each(arranging.CASES, "stack tile repeat dilate")
    ],
    Case("reshape", PLANE, (517, -1), oracle=lambda x, shape: x.reshape(shape)),
    Case("concat", [PLANE, Data(131, 67)], axis=1),
    Case("flatten", PLANE, order="F", oracle=np.ravel),
    Case("squeeze", Data(131, 1, 517)),
    Case("broadcast_to", Data(5003, 1), (3, 5003, 7)),
    Case("broadcast_arrays", Data(131, 1), Data(517)),
    Case("split", PLANE, [500, 17], axis=1, oracle=lambda x, _, axis: np.split(x, [500], axis)),
    Case("get_slice", PLANE, [(1, 120, 0), (3, -2, 0)], oracle=lambda x, _: x[1:121, 3:-1]),
    Case("add_slice", PLANE, (5, 9), Data(121, 501), oracle=arranging.add_slice),
    *[Case(name, PLANE, k=9) for name in ("tril", "triu")],
    *[
        Case("pad", PLANE, [(140, -3), (9, 70)], mode=mode, oracle=arranging.pad)
        for mode in ("constant", "edge", "reflect", "symmetric", "wrap")
    ],
    Case("sliding_window_view", TALL, 41, 0, oracle=arranging.windows),
    *[Case("convolve", Data(5003), Data(taps), "same") for taps in (31, 517)],
    *indexed_cases(0, "scatter", SMALL.shape),
    *indexed_cases(1, "scatter_into", SMALL),
    *[case for rank in (1, 2, 3) for case in window_cases(rank)],
    *network_cases(),
    *statistics_cases(),
    # Linear algebra
    *[Case(name, PLANE, Data(517, 129)) for name in ("matmul", "linalg.matmul")],
    Case("matmul", Data(1001, 3, 5), Data(5, 3)),
    *[Case(name, CUBE, Data(35, 37, 9)) for name in ("tensordot", "linalg.tensordot")],
    Case("vecdot", WIDE, WIDE),
    Case("linalg.vecdot", TALL, TALL, axis=-2),
    *[
        Case("cdist", Data(131, 53), Data(517, 53), p=p, oracle=linear_algebra.cdist, kinds="f")
        for p in (2, 3)
    ],
    Case("linalg.outer", Data(131), Data(517)),
    Case("linalg.cross", Data(20_011, 3), Data(3)),
    Case("linalg.diagonal", Data(5003, 3, 4)),
    Case("linalg.trace", Data(5003, 3, 4), gives="sum"),
    *[Case("linalg.matrix_norm", CUBE, ord=order, gives="float") for order in ("fro", 1, np.inf)],
    *matrix_cases(131, 131),
    *matrix_cases(1001, 3, 3),
    *[
        enlarged(case, {2: 33, 3: 35, 4: 37, 6: 1031})
        for case in linear_algebra.CASES
        if "fft" in case.op
    ],
]
