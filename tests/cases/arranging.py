"""Shape ops, padding, and reading and writing by index."""

import numpy as np

from .table import Case, Data, fixed, traits

X, CUBE = Data(2, 3), Data(2, 3, 4)
windows = np.lib.stride_tricks.sliding_window_view
FOLDS = {"add": np.add, "multiply": np.multiply, "min": np.minimum, "max": np.maximum}


def pad(x, widths, mode="constant", value=0):
    widths = [(0, 0)] * (x.ndim - len(widths)) + widths
    x = x[tuple(slice(max(-a, 0), n + min(b, 0)) for n, (a, b) in zip(x.shape, widths))]
    options = {"constant_values": value} if mode == "constant" else {}
    return np.pad(x, np.maximum(widths, 0), mode, **options)


def dilate(x, factors):
    result = np.zeros([(n - 1) * d + 1 for n, d in zip(x.shape, factors)], x.dtype)
    result[tuple(slice(None, None, d) for d in factors)] = x
    return result


def add_slice(x, location, y):
    result = x.copy()
    result[tuple(slice(i, i + n) for i, n in zip(location, y.shape))] += y
    return result


def gather(x, indices, axis=0):
    result = np.empty(indices.shape, x.dtype)
    for at in np.ndindex(indices.shape):
        result[at] = x[(*at[:axis], indices[at], *at[axis + 1 :])]
    return result


def scatter(x, indices, shape, axis=0, reduce=None):
    result, seen = np.zeros(shape, x.dtype), np.zeros(shape, bool)
    for at in np.ndindex(indices.shape):
        cell = (*at[:axis], indices[at], *at[axis + 1 :])
        result[cell] = FOLDS[reduce](result[cell], x[at]) if reduce and seen[cell] else x[at]
        seen[cell] = True
    return result


def scatter_into(x, indices, values, axis=-1, reduce=None):
    result, axis = x.copy(), axis % x.ndim
    indices, values, _ = np.broadcast_arrays(indices, values, np.take(x, [0], axis))
    for at in np.ndindex(indices.shape):
        cell = (*at[:axis], indices[at], *at[axis + 1 :])
        result[cell] = FOLDS[reduce](result[cell], values[at]) if reduce else values[at]
    return result


def kinds_for(reduce):
    return "biuf" if reduce in ("min", "max") else "biufc"


REPEATED = fixed([[0, 3, 0], [-1, 3, 3]], "int8")

CASES = [
    *traits(
        "view",
        Case("reshape", CUBE, (4, -1), oracle=lambda x, shape: x.reshape(shape)).with_traits(
            "unbatched"
        ),
        Case("reshape", Data(0, 3), (3, 0, 2), oracle=lambda x, shape: x.reshape(shape)),
        Case("reshape", Data(), (1, 1), oracle=lambda x, shape: x.reshape(shape)),
        Case("flatten", CUBE, 1, oracle=lambda x, _: x.reshape(2, 12)),
        Case("flatten", CUBE, 0, 1, oracle=lambda x, *_: x.reshape(-1, 4)),
        Case(
            "flatten",
            CUBE,
            0,
            -2,
            order="F",
            oracle=lambda x, *_, order: x.reshape(-1, 4, order=order),
        ),
        Case("flatten", CUBE, order="F", oracle=np.ravel),
        Case("flatten", Data(), oracle=np.ravel),
        Case("squeeze", Data(1, 3, 1)),
        Case("squeeze", Data(1, 3, 1), -1),
        Case("expand_dims", X, axis=(0, -1)),
        Case("permute_dims", CUBE, (2, 0, 1)),
        Case("swapaxes", CUBE, 0, -1),
        Case("moveaxis", CUBE, (0, 1), (-1, 0)),
        Case("matrix_transpose", CUBE),
        Case("linalg.matrix_transpose", X),
        Case("broadcast_to", Data(3, 1), (2, 3, 4)),
        Case("sliding_window_view", CUBE, 3, -1, oracle=windows),
        Case("sliding_window_view", CUBE, (2, 2, 2), (2, 1, 2), oracle=windows),
        Case("sliding_window_view", Data(5, 40), (1, 35), oracle=windows),
        Case("sliding_window_view", X, 0, 1, oracle=windows),
        Case("broadcast_arrays", Data(3, 1), Data(2)),
        Case("unstack", X, axis=1, oracle=lambda x, axis: list(x.T)),
        Case("split", CUBE, [1, 0, 3], axis=2, oracle=lambda x, _, axis: np.split(x, [1, 1], axis)),
        Case(
            "get_slice", CUBE, [(1, 1, 1), (0, 1, 0), (-2, -1, 0)], oracle=lambda x, _: x[1, :2, 2:]
        ),
    ),
    Case("concat", [X, Data(2, 0), Data(2, 1)], axis=-1),
    Case("concat", [X, Data()], axis=None),
    Case("stack", [X, X], axis=2),
    Case("stack", [Data(), Data()]),
    Case("flip", CUBE, axis=(0, 2)),
    Case("flip", Data()),
    Case("roll", CUBE, (1, -5), axis=(0, 2)),
    Case("roll", X, 2),
    Case("tile", X, (2, 1, 2)),
    Case("tile", X, (0,)),
    Case("repeat", X, 2, axis=0),
    Case("repeat", X, fixed([2, 0, 1], "uint8"), axis=1).with_traits("sized"),
    Case("dilate", X, (2, 3), oracle=dilate),
    Case("undilate", CUBE, (1, 2, 3), oracle=lambda x, _: x[:, ::2, ::3]),
    Case("pad", CUBE, [(1, 0), (2, -1)], value=1, oracle=pad),
    Case("pad", Data(0, 2), [(1, 1), (0, 0)], oracle=pad),
    *[
        Case("pad", CUBE, widths, mode=mode, oracle=pad)
        for mode in ("edge", "reflect", "symmetric", "wrap")
        for widths in ([(2, 1), (-1, 2)], [(5, 0), (7, 9), (0, 0)])
    ],
    *traits(
        "unbatched",
        Case("convolve", Data(7), Data(3)),
        Case("convolve", Data(4), Data(7), "same"),
        Case("convolve", Data(7), Data(4), mode="valid"),
        Case("convolve", Data(), Data(2)),
    ),
    Case("add_slice", CUBE, (1, 0, 2), Data(1, 3, 2), oracle=add_slice),
    Case("take", CUBE, fixed([2, -1, 0], "int16"), axis=1),
    Case("take", Data(4), fixed([[1], [3]], "uint32")),
    Case("take", X, fixed([], "int32"), axis=0),
    Case("take_along_axis", X, fixed([[2, -3]]), axis=1),
    Case("gather", Data(3, 4), fixed([[2, 0], [-1, 1]]), oracle=gather),
    Case("gather", Data(3, 4), REPEATED, axis=1, oracle=gather),
    *[
        Case(
            "scatter",
            Data(3, 4),
            REPEATED,
            (3, 5),
            axis=1,
            reduce=reduce,
            oracle=scatter,
            kinds=kinds_for(reduce),
        )
        for reduce in (None, *FOLDS)
    ],
    Case("scatter", X, REPEATED, (4, 3), reduce="add", oracle=scatter),
    Case("scatter", Data(0), fixed([], "int32"), (2,), oracle=scatter),
    *[
        Case(
            "scatter_into",
            Data(2, 4),
            REPEATED,
            Data(3),
            reduce=reduce,
            oracle=scatter_into,
            kinds=kinds_for(reduce),
        )
        for reduce in (None, *FOLDS)
    ],
    Case("scatter_into", Data(4, 3), fixed([[1], [1], [0]]), True, axis=0, oracle=scatter_into),
]
