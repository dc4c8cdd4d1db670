"""Each declared primitive, with each of its arguments, on each backend, against NumPy."""

from operator import attrgetter

import numpy as np
import pytest
from cases.table import map_leaves
from support import assert_values

from rawt._core import primitives
from rawt._core.primitives import Fourier, LinearAlgebra, Primitives, declared

X = np.array([[0.5, 0.25, 0.75], [0.375, 0.875, 0.25]], "f4")
INTS, AT = np.array([[5, 1, 3], [2, 2, 7]], "i4"), np.array([[2, 0], [1, 1]], "i8")
SQUARE, Z = np.array([[[4, 1], [1, 3]], [[2, 0], [0, 5]]], "f4"), X + 1j * X[::-1]
AXES = [{}, {"keepdims": True}, {"axis": 1}, {"axis": (0, 1)}, {"axis": (0,), "keepdims": True}]
PLACED = {"dtype": np.float32, "device": "cpu"}


def call(*args, **options):
    return args, options


def elementwise_call(name):
    operand = INTS if name.startswith("bitwise") else X > 0.3 if name.startswith("logical") else X
    operand = {"acosh": X + 1, "conj": Z, "real": Z, "imag": Z}.get(name, operand)
    is_binary = Primitives.__annotations__[name] == "Binary"
    return call(operand, operand[::-1, :1].copy()) if is_binary else call(operand)


CALLS = {name: [elementwise_call(name)] for name in primitives.ELEMENTWISE} | {
    "where": [call(X > 0.3, X, X[:, :1])],
    **{name: [call(X > 0.3, **axes) for axes in AXES] for name in ("all", "any")},
    **{name: [call(X, **axes) for axes in AXES] for name in ("max", "min")},
    **{
        name: [*(call(X, **axes) for axes in AXES), call(INTS, dtype=np.float32, keepdims=True)]
        for name in ("prod", "sum")
    },
    **{
        name: [call(X, axis=0), call(INTS, axis=1, dtype=np.float32)]
        for name in ("cumulative_prod", "cumulative_sum")
    },
    **{name: [call(X, axis=0), call(INTS, axis=1)] for name in ("argmax", "argmin")},
    **{
        name: [call(INTS), call(INTS, axis=0), call(INTS, descending=True), call(X, stable=False)]
        for name in ("argsort", "sort")
    },
    **{name: [call([X, X / 2]), call([X, X / 2], axis=1)] for name in ("concat", "stack")},
    "take": [call(X, AT[0], axis=1), call(X.T, AT[1], axis=0)],
    "take_along_axis": [call(X, AT, axis=1)],
    "matrix_transpose": [call(X), call(X[None])],
    "matmul": [call(X, X.T), call(SQUARE, X)],
    "arange": [call(3, **PLACED), call(0, **PLACED)],
    "astype": [call(INTS, np.float32)],
    "broadcast_to": [call(X[:1], (2, 4, 3))],
    "empty": [call((0, 3), **PLACED)],
    "flip": [call(X, axis=(1,)), call(X, axis=(0, 1))],
    "full": [call((2, 3), 1.5, **PLACED), call((), 1.5, **PLACED)],
    "moveaxis": [call(X[None], 0, 2)],
    "nonzero": [call(X[1] > 0.3)],
    "permute_dims": [call(X[None], (2, 0, 1))],
    "reshape": [call(X, (3, 2)), call(X[:1, :1], ())],
    "searchsorted": [call(INTS[1], INTS), call(INTS[1], INTS, side="right")],
    "zeros": [call((2, 3), **PLACED)],
    **{f"linalg.{name}": [call(SQUARE)] for name in declared(LinearAlgebra)},
    "linalg.solve": [call(SQUARE, X)],
    "linalg.diagonal": [call(X, offset=1)],
    "linalg.qr": [call(X.T, mode=mode) for mode in ("reduced", "complete")],
    "linalg.svd": [call(X[None], full_matrices=full) for full in (True, False)],
    **{
        f"fft.{name}": [
            call(X if name in ("rfft", "rfftn", "ihfft") else Z, norm="ortho", **extent)
        ]
        for name in declared(Fourier)
        for extent in [{"s": (4, 2), "axes": (1, 0)} if name[-1] == "n" else {"n": 4, "axis": 0}]
    },
}


def expected(name, args, options):
    if name in ("sort", "argsort") and options.get("descending"):
        order = np.argsort(-args[0], stable=True)
        return order if name == "argsort" else np.take_along_axis(args[0], order, -1)
    if name.startswith("cumulative"):
        return {"cumulative_sum": np.cumsum, "cumulative_prod": np.cumprod}[name](*args, **options)
    return attrgetter(name)(np)(*args, **({"stable": True} if name == "argsort" else {}) | options)


def comparable(name, result):
    """Factors are unique only up to signs, and eigenvalues up to order."""
    if name in ("linalg.eig", "linalg.eigvals"):
        return np.sort(abs(result), axis=None)
    return abs(result) if name in ("linalg.eigh", "linalg.qr", "linalg.svd") else result


def test_every_primitive_has_a_call():
    names = {*declared(Primitives)} - {"linalg", "fft"}
    names |= {f"linalg.{name}" for name in declared(LinearAlgebra)}
    assert set(CALLS) == names | {f"fft.{name}" for name in declared(Fourier)}


@pytest.mark.parametrize("name", CALLS)
def test_primitive(name, backend):
    spec = backend.tensor(X)._spec

    def placed(value):
        if isinstance(value, np.ndarray):
            dtype = spec.indices.dtype if value.dtype == np.int64 else None
            return backend.tensor(value, dtype)._array
        return spec.native if value is np.float32 else spec.device if value == "cpu" else value

    for arguments in CALLS[name]:
        args, options = map_leaves(placed, arguments, np.ndarray | type | str)
        results = attrgetter(name)(spec.xp)(*args, **options), expected(name, *arguments)
        got, wanted = (r if isinstance(r, tuple | list) else [r] for r in results)
        for result, right in zip(got, wanted, strict=True):
            values = spec.memory.to_host(result)
            assert values.dtype.kind == right.dtype.kind or "eig" in name
            assert_values(comparable(name, values), comparable(name, right), None)


def test_ops_can_reach_nothing_else(backend):
    xp = backend.tensor(X)._spec.xp
    assert set(vars(xp)) == set(declared(Primitives))
    assert not hasattr(xp, "mean")


def test_a_misspelt_repair_is_refused():
    with pytest.raises(AttributeError, match="cumsum"):
        primitives.primitives(np, cumsum=np.cumsum)
