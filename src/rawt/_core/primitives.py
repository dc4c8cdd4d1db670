"""The functions that ops may call on bare arrays, as `spec.xp`. Each backend supplies just these.

They have the standard's meaning, for the arguments declared here and for input that an op has
made ready:

- Operands have one dtype, which is the spec's, or a bool or index dtype.
- Axes are in range, and a tuple of them is not empty. Shapes are tuples.
- Indices are in range, not negative, and of the index dtype.

Where the backend has `refusals`, shapes may not have been validated, and `reshape` may get a -1.

Beyond these, an op may read `shape` and `ndim`, and index with ints, ascending slices, None and
`...`. Operators bypass the repairs, so they are only for real floats, bools and indices.

A result may be computed only when it is used, so its operands must not be written before that.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from rawt._typing import Array, Device, Scalar, Shape

Unary = Callable[[Array], Array]
Binary = Callable[[Array, Array], Array]
Axes = int | Shape | None


class Reduction(Protocol):
    def __call__(self, x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array: ...


class Total(Protocol):
    def __call__(
        self, x: Array, /, *, axis: Axes = None, dtype: Any = None, keepdims: bool = False
    ) -> Array: ...


class RunningTotal(Protocol):
    def __call__(self, x: Array, /, *, axis: int, dtype: Any = None) -> Array: ...


class Position(Protocol):
    def __call__(self, x: Array, /, *, axis: int) -> Array: ...


class Sort(Protocol):
    def __call__(
        self, x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True
    ) -> Array: ...


class Gather(Protocol):
    def __call__(self, x: Array, indices: Array, /, *, axis: int) -> Array: ...


class Join(Protocol):
    def __call__(self, arrays: list[Array], /, *, axis: int = 0) -> Array: ...


class Transform(Protocol):
    def __call__(self, x: Array, /, *, n: int, axis: int, norm: str) -> Array: ...


class ManyAxisTransform(Protocol):
    def __call__(self, x: Array, /, *, s: Shape, axes: Shape, norm: str) -> Array: ...


class LinearAlgebra(Protocol):
    """On batches of matrices. A failure to factorise is rawt's LinAlgError."""

    cholesky: Unary
    det: Unary
    eigvals: Unary
    eigvalsh: Unary
    inv: Unary
    svdvals: Unary
    eig: Callable[[Array], Sequence[Array]]
    eigh: Callable[[Array], Sequence[Array]]
    slogdet: Callable[[Array], Sequence[Array]]
    solve: Binary  # the right side is matrices too

    def diagonal(self, x: Array, /, *, offset: int) -> Array: ...
    def qr(self, x: Array, /, *, mode: str) -> Sequence[Array]: ...
    def svd(self, x: Array, /, *, full_matrices: bool) -> Sequence[Array]: ...


class Fourier(Protocol):
    fft: Transform
    hfft: Transform
    ifft: Transform
    ihfft: Transform
    irfft: Transform
    rfft: Transform
    fftn: ManyAxisTransform
    ifftn: ManyAxisTransform
    irfftn: ManyAxisTransform
    rfftn: ManyAxisTransform


class Primitives(Protocol):
    linalg: LinearAlgebra
    fft: Fourier

    abs: Unary
    acos: Unary
    acosh: Unary
    asin: Unary
    asinh: Unary
    atan: Unary
    atanh: Unary
    bitwise_invert: Unary
    ceil: Unary
    conj: Unary
    cos: Unary
    cosh: Unary
    exp: Unary
    expm1: Unary
    floor: Unary
    imag: Unary
    isfinite: Unary
    isinf: Unary
    isnan: Unary
    log: Unary
    log10: Unary
    log1p: Unary
    log2: Unary
    logical_not: Unary
    negative: Unary
    real: Unary
    reciprocal: Unary
    round: Unary
    sign: Unary
    signbit: Unary
    sin: Unary
    sinh: Unary
    sqrt: Unary
    square: Unary
    tan: Unary
    tanh: Unary
    trunc: Unary

    add: Binary
    atan2: Binary
    bitwise_and: Binary
    bitwise_left_shift: Binary
    bitwise_or: Binary
    bitwise_right_shift: Binary
    bitwise_xor: Binary
    copysign: Binary
    divide: Binary
    equal: Binary
    floor_divide: Binary
    greater: Binary
    greater_equal: Binary
    hypot: Binary
    less: Binary
    less_equal: Binary
    logaddexp: Binary
    logical_and: Binary
    logical_or: Binary
    logical_xor: Binary
    maximum: Binary
    minimum: Binary
    multiply: Binary
    nextafter: Binary
    not_equal: Binary
    pow: Binary
    remainder: Binary
    subtract: Binary
    where: Callable[[Array, Array, Array], Array]

    all: Reduction
    any: Reduction
    max: Reduction
    min: Reduction
    prod: Total
    sum: Total
    cumulative_prod: RunningTotal
    cumulative_sum: RunningTotal
    argmax: Position
    argmin: Position
    argsort: Sort
    sort: Sort

    concat: Join
    stack: Join
    take: Gather  # by a vector of indices
    take_along_axis: Gather  # the other axes are of equal size
    matrix_transpose: Callable[[Array], Array]
    matmul: Binary  # of matrices or batches; of vectors too if the backend `multiplies_vectors`

    def arange(self, count: int, /, *, dtype: Any, device: Device) -> Array: ...
    def astype(self, x: Array, dtype: Any, /) -> Array: ...
    def broadcast_to(self, x: Array, shape: Shape, /) -> Array: ...
    def empty(self, shape: Shape, /, *, dtype: Any, device: Device) -> Array: ...
    def flip(self, x: Array, /, *, axis: Shape) -> Array: ...
    def full(self, shape: Shape, value: Scalar, /, *, dtype: Any, device: Device) -> Array: ...
    def moveaxis(self, x: Array, source: int, destination: int, /) -> Array: ...
    def nonzero(self, vector: Array, /) -> Sequence[Array]: ...
    def permute_dims(self, x: Array, axes: Shape, /) -> Array: ...
    def reshape(self, x: Array, shape: Shape, /) -> Array: ...
    def searchsorted(self, ordered: Array, values: Array, /, *, side: str = "left") -> Array: ...
    def zeros(self, shape: Shape, /, *, dtype: Any, device: Device) -> Array: ...


def declared(protocol: type) -> list[str]:
    return [name for name in (*protocol.__annotations__, *vars(protocol)) if name[0] != "_"]


ELEMENTWISE = [
    name
    for name, annotation in Primitives.__annotations__.items()
    if annotation in ("Unary", "Binary") and name != "matmul"
] + ["where"]
# For each total, the elementwise primitive that joins two of its terms.
COMBINES = {
    "sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum", "any": "logical_or",
    "all": "logical_and", "cumulative_sum": "add", "cumulative_prod": "multiply",
}  # fmt: skip


class _Bound:
    """Holds the functions as plain attributes, which are the quickest to read."""


def bound(protocol: type, library: Any, /, **repairs: Any) -> Any:
    """What `protocol` declares, from `repairs` or else from `library`."""
    names, functions = declared(protocol), _Bound()
    if unknown := repairs.keys() - names:
        raise AttributeError(f"{protocol.__name__} does not declare {sorted(unknown)}")
    for name in names:
        if name in repairs or hasattr(library, name):  # a library may lack a part of the standard
            setattr(functions, name, repairs[name] if name in repairs else getattr(library, name))
    return functions


def primitives(library: Any, /, **repairs: Any) -> Primitives:
    extensions = {
        name: bound(protocol, getattr(library, name))
        for name, protocol in (("linalg", LinearAlgebra), ("fft", Fourier))
        if hasattr(library, name)
    }
    xp: Primitives = bound(Primitives, library, **(extensions | repairs))
    return xp
