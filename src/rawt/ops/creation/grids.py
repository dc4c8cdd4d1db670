"""Identity matrices, triangles and coordinate grids."""

from __future__ import annotations

from typing import Literal

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import in_one_place, tensor
from rawt._core.placement import Keywords, creation_spec
from rawt._core.promotion import same_place
from rawt._core.spec import Spec
from rawt._typing import Array, BackendLike, Device, DTypeLike
from rawt.ops.creation.importing import asarray
from rawt.shapes._arguments import as_shape, as_size, require_choice, require_rank
from rawt.shapes._basic import replaced
from rawt.shapes._sizes import clamped, is_symbolic

_FAR = 2**62  # past any matrix, and within what libraries take


def diagonal_offsets(spec: Spec, rows: int, columns: int, k: int) -> tuple[Array, Array]:
    """Row numbers moved by `k`, and column numbers: they are equal on the k-th diagonal."""
    shifted = spec.indices.arange(rows) + spec.indices.count(clamped(k, -rows, columns))
    return spec.xp.reshape(shifted, (rows, 1)), spec.indices.arange(columns)


@Kernel
def diagonal_ones(spec: Spec, height: int, width: int, k: int) -> Array:
    if not spec.memory.fills_in_pieces():
        return spec.cast(spec.xp.equal(*diagonal_offsets(spec, height, width, k)))
    cells, rows = spec.zeros((height * width,)), range(max(-k, 0), min(height, width - k))
    if rows:
        diagonal = slice(rows[0] * (width + 1) + k, rows[-1] * (width + 1) + k + 1, width + 1)
        cells = spec.memory.write(cells, (diagonal,), spec.constant(1))
    return spec.xp.reshape(cells, (height, width))


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """A matrix with ones on the k-th diagonal and zeros elsewhere."""
    default = _dtypes.default_float()
    spec = creation_spec("eye", dtype, device, backend, like, default, are_whole=True)
    shape = as_shape("eye", (n_rows, n_rows if n_cols is None else n_cols))
    spec.require_room("eye", shape)
    return new(diagonal_ones(spec, shape[0], shape[1], as_size("eye", "k", k)), spec)


@Kernel
def triangle(spec: Spec, x: Array, k: int, is_lower: bool) -> Array:
    rows, columns = diagonal_offsets(spec, x.shape[-2], x.shape[-1], k)
    return spec.xp.where(columns <= rows if is_lower else columns >= rows, x, spec.constant(0))


def _triangle(op: str, x: TensorLike, k: int, keywords: Keywords) -> RawTensor:
    (dtype, device, backend, like), t = keywords, tensor(op, x)
    t = asarray(t, dtype=dtype, device=device, backend=backend, like=like)
    array, shape = t._array, t._array.shape
    require_rank(op, shape, 2)
    k = as_size(op, "k", k)
    k = k if is_symbolic(k) else max(min(k, _FAR), -_FAR)
    return new(triangle(t._spec, array, k, op == "tril"), t._spec)


def tril(
    x: TensorLike,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Matrices with zeros above the k-th diagonal."""
    return _triangle("tril", x, k, (dtype, device, backend, like))


def triu(
    x: TensorLike,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Matrices with zeros below the k-th diagonal."""
    return _triangle("triu", x, k, (dtype, device, backend, like))


def meshgrid(
    *arrays: TensorLike,
    indexing: Literal["xy", "ij"] = "xy",
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> tuple[RawTensor, ...]:
    """A coordinate grid for each vector; "xy" swaps the first two axes and "ij" does not."""
    op = "meshgrid"
    require_choice(op, "indexing", indexing, ("xy", "ij"))
    vectors = [
        asarray(tensor(op, x), dtype=dtype, device=device, backend=backend, like=like)
        for x in in_one_place(op, arrays)
    ]
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shape, grids = tuple(vectors[axis].size for axis in axes), []
    for axis, vector in zip(axes, vectors):
        spec = same_place(op, vector._spec, vectors[0]._spec)
        require_rank(op, vector.shape, 1, 1)
        spec.require_room(op, shape)
        line = spec.xp.reshape(vector._array, replaced((1,) * len(shape), axis, vector.size))
        grids.append(new(spec.memory.copy(spec.xp.broadcast_to(line, shape)), spec))
    return tuple(grids)
