"""The tests' case table at a million cells. A new op's rows are enlarged with no work here.

An op whose arguments depend on its input's shape has rows of its own below.
"""

import math
from functools import partial

import numpy as np

from tests.cases import CASES
from tests.cases.large import enlarged, spaced, well_conditioned
from tests.cases.table import Case, Data, leaves, traits

row_of = partial(Case, oracle=NotImplemented)  # the peer is the oracle here


def own_rows(cells):
    n, rng = math.isqrt(cells), np.random.default_rng(0)
    plane, row, at = Data(n, n), Data(cells), rng.integers(n, size=(n, n))
    ties = Data(n, n, then=lambda x: np.round(x * 100))
    yield from traits(
        "creates",
        *[row_of(name, (n, n)) for name in ("zeros", "ones", "empty")],
        row_of("full", (n, n), 1),
        row_of("eye", n),
        row_of("arange", cells, kinds="if"),
        row_of("linspace", 0, 8, cells, kinds="f"),
        *[row_of(name, cells, kinds="f") for name in ("fft.fftfreq", "fft.rfftfreq")],
    )
    yield row_of("meshgrid", Data(n), Data(n), indexing="ij")
    yield row_of("from_flat", row, (n, n))
    yield row_of("from_image", Data(n, n // 3 + 1, 3, low=0), kinds="f")
    yield row_of("where", at % 2 == 0, plane, plane)
    yield row_of("reshape", plane, (-1, n // 2))
    yield row_of("flatten", plane)
    yield row_of("broadcast_to", plane, (2, n, n))
    yield row_of("broadcast_arrays", plane, Data(n))
    yield row_of("split", plane, [n - 2, 2])
    yield row_of("get_slice", plane, [(1, n - 2, 0), (1, n - 2, 0)])
    yield row_of("add_slice", plane, (1, 1), Data(n - 2, n - 2))
    yield row_of("sum_to", plane, (1, n))
    yield row_of("diff", plane)
    yield row_of("isin", ties, Data(n, then=lambda x: np.round(x * 10)))
    yield row_of("searchsorted", Data(cells, then=np.sort), plane, kinds="if")
    yield row_of("bincount", at.ravel(), kinds="i")
    yield row_of("bincount", at.ravel(), row, kinds="f")
    for name in ("unique_values", "unique_counts", "unique_inverse", "unique_all"):
        yield from (row_of(name, plane), row_of(name, ties))
    for axis in (0, 1):
        yield row_of("concat", [plane, plane], axis=axis)
        yield row_of("repeat", plane, 2, axis=axis)
        yield row_of("repeat", plane, at[0] % 3, axis=axis)
        yield row_of("top_k", plane, n // 20, axis=axis)
        yield row_of("take", plane, at[0], axis=axis)
        yield from (row_of(name, plane, at, axis=axis) for name in ("take_along_axis", "gather"))
        for reduce in (None, "add", "max"):
            yield row_of("scatter", plane, at, (n, n), axis=axis, reduce=reduce, kinds="if")
            yield row_of("scatter_into", plane, at, plane, axis=axis, reduce=reduce, kinds="if")
    for mode in ("constant", "edge", "reflect", "wrap"):
        yield row_of("pad", plane, [(2, 3), (4, 1)], mode=mode)
    yield row_of("sliding_window_view", plane, 5, 1)
    yield row_of("convolve", row, Data(31), kinds="f")
    yield from matrix_rows(cells)
    yield from window_rows(cells)
    yield from network_rows(cells)
    yield from science_rows(cells)


def matrix_rows(cells):
    n = math.isqrt(cells)
    plane, batch = Data(n, n), (max(cells // 32**2, 1), 32, 32)
    regular, symmetric = Data(*batch, then=well_conditioned), Data(*batch, then=spaced)
    yield row_of("matmul", plane, Data(n, n // 8), kinds="bfc")
    yield row_of("linalg.matmul", plane, Data(n))
    yield row_of("linalg.outer", Data(n), Data(n))
    yield row_of("linalg.cross", *[Data(cells // 3 + 1, 3)] * 2, kinds="ifc")
    yield row_of("linalg.solve", regular, Data(*batch), kinds="f")
    yield row_of("linalg.matrix_power", regular, 3, kinds="f")
    for name in "det slogdet inv pinv qr svd svdvals matrix_rank".split():
        yield row_of(f"linalg.{name}", regular, kinds="f")
    for name in "cholesky eigh eigvalsh eig eigvals".split():
        yield row_of(f"linalg.{name}", symmetric, kinds="f")
    for order in (2, 1, math.inf):
        yield row_of("linalg.matrix_norm", plane, ord="fro" if order == 2 else order, kinds="fc")
        for axis in (None, 0, 1):
            yield row_of("linalg.vector_norm", plane, axis=axis, ord=order, kinds="fc")
    for name in "fft ifft rfft irfft hfft ihfft fftn ifftn rfftn irfftn".split():
        size = n + 1 if name in ("irfft", "hfft", "irfftn") else n
        yield row_of(f"fft.{name}", Data(n, size), kinds="f")


def window_rows(cells):
    for rank in (1, 2, 3):
        side = max(round((cells / 64) ** (1 / rank) / 2 + 0.49), 2)
        x, half = Data(4, 16, *[2 * side] * rank), Data(4, 16, *[side] * rank)
        kernel, size = Data(16, 16, *[3] * rank), x.shape[2:]
        offsets = np.arange(math.prod(size)).reshape(size)[(slice(None, None, 2),) * rank]
        yield row_of(f"conv{rank}d", x, kernel, 1, 1, kinds="f")
        yield row_of(f"conv_transpose{rank}d", x, kernel, 2, 1, kinds="f")
        yield row_of(f"max_pool{rank}d", x, 3, 2, 1, kinds="f")
        yield row_of(f"max_pool{rank}d", x, 3, 2, 1, return_indices=True, kinds="f")
        yield row_of(f"avg_pool{rank}d", x, 3, 2, 1, kinds="f")
        yield row_of(f"avg_pool_reverse{rank}d", half, x.shape, 3, 2, 1, kinds="f")
        yield row_of(
            f"max_unpool{rank}d", half, offsets + np.zeros(half.shape, int), size, kinds="f"
        )


def network_rows(cells):
    n, side = math.isqrt(cells), max(math.isqrt(cells // 64), 4)
    plane, row, image, channel = Data(n, n), Data(n), Data(4, 16, side, side), Data(16)
    labels, heads = np.arange(n), Data(4, 4, max(n // 2, 1), 32)
    rows = [
        row_of("leaky_relu", plane),
        row_of("linear", plane, Data(n // 8, n), Data(n // 8)),
        row_of("layer_norm", plane, row, row),
        row_of("rms_norm", plane, row),
        row_of("group_norm", image, 4, channel, channel),
        row_of("batch_norm", image, channel, Data(16, low=1), channel, channel),
        *[row_of("attention", heads, heads, heads, causal=causal) for causal in (False, True)],
        row_of("cross_entropy", plane, labels),
        *[
            row_of("interpolate", image, (2 * side - 1, side + 1), mode=mode)
            for mode in ("nearest", "linear", "cubic")
        ],
        row_of("grid_sample", image, Data(4, side, side, 2, low=-1, high=1)),
        row_of("einsum", "ij,kj->ik", plane, Data(n // 8, n)),
        row_of("einsum", "ij,ij->i", plane, plane),
    ]
    for rank in (1, 2, 3):
        x = Data(4, 16, *[max(round((cells / 64) ** (1 / rank)), 4)] * rank)
        rows += [row_of(f"adaptive_avg_pool{rank}d", x, size) for size in (1, x.shape[-1] // 3)]
    for case in rows:
        case.kinds = "f"
    yield from rows
    yield row_of("one_hot", labels, n, kinds="i")


def science_rows(cells):
    n = math.isqrt(cells)
    plane, knots = Data(n, n), Data(n, then=np.sort)
    holed = Data(n, n, then=lambda x: np.where(x * 1e3 % 1 < 0.1, np.nan, x))
    rows = [
        row_of("nan_to_num", holed),
        row_of("quantile", plane, [0.25, 0.5, 0.75], 1),
        row_of("quantile", plane, 0.9, None),
        row_of("nanquantile", holed, [0.25, 0.5, 0.75], 1),
        row_of("histogram", plane, 100),
        row_of("histogram", plane, 100, weights=plane),
        row_of("interp", plane, knots, Data(n)),
        row_of("linalg.solve_triangular", Data(n, n, then=well_conditioned), Data(n)),
        row_of("linalg.solve_triangular", Data(n, n, then=well_conditioned), Data(n, n // 8)),
        row_of("linalg.cholesky_solve", Data(n, n, then=well_conditioned), Data(n, n // 8)),
        row_of("linalg.lu_factor", Data(n, n, then=well_conditioned)),
        row_of(
            "linalg.lu_solve",
            (Data(n, n, then=well_conditioned), np.arange(n, dtype=np.int32)),
            Data(n, n // 8),
        ),
        row_of("linalg.expm", Data(n, n, then=well_conditioned)),
        row_of("cdist", Data(n, 16), Data(n, 16)),
        row_of("linalg.lstsq", Data(cells // 16, 16), Data(cells // 16)),
    ]
    for axis in (None, 0, 1):
        rows.append(row_of("median", plane, axis))
        names = "nansum nanmean nanvar nanstd nanmin nanmax nanmedian".split()
        rows += [row_of(name, holed, axis) for name in names]
    for case in rows:
        case.kinds = "f"
    yield from rows


def grown(case, cells):
    """The case with every size above 1 multiplied alike; None if it has no such size."""
    shapes = [data.shape for data in leaves((case.args, case.options), Data)]
    if not shapes or any(0 in shape for shape in shapes) or max(map(math.prod, shapes)) == 1:
        return None
    largest = max(shapes, key=math.prod)
    factor = (cells / math.prod(largest)) ** (1 / sum(size > 1 for size in largest))
    sizes = {size: size * math.ceil(factor) for shape in shapes for size in shape if size > 1}
    return enlarged(case, sizes)


def large_cases(cells=2**20):
    rows = list(own_rows(cells))
    named = {case.op for case in rows}
    return [*filter(None, (grown(case, cells) for case in CASES if case.op not in named)), *rows]
