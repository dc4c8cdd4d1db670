"""The named tuples that ops return."""

from __future__ import annotations

from typing import Any, NamedTuple

from rawt._core.base import RawTensor


class ValuesIndices(NamedTuple):
    values: RawTensor
    indices: RawTensor


class UniqueAll(NamedTuple):
    values: RawTensor
    indices: RawTensor
    inverse_indices: RawTensor
    counts: RawTensor


class UniqueCounts(NamedTuple):
    values: RawTensor
    counts: RawTensor


class UniqueInverse(NamedTuple):
    values: RawTensor
    inverse_indices: RawTensor


class Eigen(NamedTuple):
    eigenvalues: RawTensor
    eigenvectors: RawTensor


class LU(NamedTuple):
    LU: RawTensor
    pivots: RawTensor


class QR(NamedTuple):
    Q: RawTensor
    R: RawTensor


class SVD(NamedTuple):
    U: RawTensor
    S: RawTensor
    Vh: RawTensor


class Slogdet(NamedTuple):
    sign: RawTensor
    logabsdet: RawTensor


class Lstsq(NamedTuple):
    solution: RawTensor
    residuals: RawTensor
    rank: RawTensor
    singular_values: RawTensor


class Histogram(NamedTuple):
    counts: RawTensor
    edges: RawTensor


BY_NAME: dict[str, Any] = {
    cls.__name__: cls
    for cls in (
        *(ValuesIndices, UniqueAll, UniqueCounts, UniqueInverse, Histogram),
        *(Eigen, LU, QR, SVD, Slogdet, Lstsq),
    )
}


def _restore_result(name: str, *fields: RawTensor) -> Any:
    return BY_NAME[name](*fields)


# Pickles call `rawt._restore_result`, so they name no private module and outlive this one.
_restore_result.__module__ = "rawt"
for _cls in BY_NAME.values():
    _cls.__reduce__ = lambda self: (_restore_result, (type(self).__name__, *self))
